// How to run each terminal agent without a terminal, against a model on loopback.

export interface Subject {
  /** The npm package and the version that is measured. hames has none: it is packed from this clone. */
  package?: { name: string; version: string };
  program: string;
  /** The prompt follows these arguments. */
  start: string[];
  resume: string[];
  /** Its shell tool, and that tool's argument for the command. */
  tool: { name: string; argument: string };
  env(url: string): Record<string, string>;
  /** Settings files, by their path in the home folder. */
  files?(url: string): Record<string, string>;
}

const MODEL = 'claude-sonnet-5-6';
const KEY = 'made-up-key-for-the-benchmark';

export const SUBJECTS: Record<string, Subject> = {
  hames: {
    program: 'hames',
    start: ['run', '--model', `anthropic/${MODEL}`],
    resume: ['run', '--model', `anthropic/${MODEL}`, '--continue'],
    tool: { name: 'bash', argument: 'command' },
    env: (url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY }),
  },
  pi: {
    package: { name: '@earendil-works/pi-coding-agent', version: '1.11.0' },
    program: 'pi',
    start: ['-p', '--model', `anthropic/${MODEL}`],
    resume: ['-p', '--model', `anthropic/${MODEL}`, '-c'],
    tool: { name: 'bash', argument: 'command' },
    env: () => ({ ANTHROPIC_API_KEY: KEY, PI_OFFLINE: '1' }),
    files: (url) => ({ '.pi/agent/models.json': JSON.stringify({ providers: { anthropic: { baseUrl: url } } }) }),
  },
  claude: {
    package: { name: '@anthropic-ai/claude-code', version: '2.1.358' },
    program: 'claude',
    start: ['--allowedTools', 'Bash', '--model', MODEL, '-p'],
    resume: ['--allowedTools', 'Bash', '--model', MODEL, '-c', '-p'],
    tool: { name: 'Bash', argument: 'command' },
    env: (url) => ({ ANTHROPIC_BASE_URL: url, ANTHROPIC_API_KEY: KEY, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' }),
  },
  codex: {
    package: { name: '@openai/codex', version: '0.177.4' },
    program: 'codex',
    start: ['exec'],
    resume: ['exec', 'resume', '--last'],
    tool: { name: 'exec_command', argument: 'cmd' },
    env: () => ({ BENCH_API_KEY: KEY }),
    files: (url) => ({
      '.codex/config.toml': `
        # For a model that it does not know, it offers a plain shell tool and cuts output shortest: its best case.
        model = "bench"
        model_provider = "bench"
        sandbox_mode = "workspace-write"
        check_for_update_on_startup = false
        analytics.enabled = false
        features.plugins = false

        [model_providers.bench]
        name = "bench"
        base_url = "${url}/v1"
        wire_api = "responses"
        env_key = "BENCH_API_KEY"
      `,
    }),
  },
  opencode: {
    package: { name: 'opencode-ai', version: '1.19.5' },
    program: 'opencode',
    // The newest Sonnet that this version knows.
    start: ['run', '--pure', '-m', 'anthropic/claude-sonnet-5-5'],
    resume: ['run', '--pure', '-m', 'anthropic/claude-sonnet-5-5', '-c'],
    tool: { name: 'bash', argument: 'command' },
    env: () => ({
      ANTHROPIC_API_KEY: KEY,
      OPENCODE_DISABLE_MODELS_FETCH: '1',
      OPENCODE_DISABLE_AUTOUPDATE: '1',
      OPENCODE_DISABLE_DEFAULT_PLUGINS: '1',
      OPENCODE_DISABLE_LSP_DOWNLOAD: '1',
    }),
    files: (url) => ({
      '.config/opencode/opencode.json': JSON.stringify({
        provider: { anthropic: { options: { baseURL: `${url}/v1` } } },
      }),
    }),
  },
};
