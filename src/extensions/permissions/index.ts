// This file is on the start-up path. The judge loads only once a rule, the mode or the sandbox gives it work.
import type { Call, Extension, Hooks, Preview, SessionContext, Verdict } from '../../harness/extension.ts';
import type { Tool } from '../../harness/tool.ts';
import type { Turn } from '../../harness/turn.ts';
import type { SessionEvent } from '../../protocol/events.ts';
import type { Mode } from '../../protocol/settings.ts';
import type { SandboxPolicy } from '../../sandbox/policy.ts';
import type { PathGuards } from './path-guards.ts';
import { Plan } from './plan.ts';
import { covers, describe, forWholeTool, isBuiltIn, isPathRule, parsed } from './rules.ts';

function attach(session: SessionContext): Hooks {
  const { settings, sandbox } = session;
  const plan = new Plan(session);
  const mode = (): Mode => (settings.mode === 'plan' && !plan.isOn ? 'auto' : settings.mode);
  const hasGuards = (): boolean => settings.deny.length + settings.ask.length > 0;
  /** The command of each job that takes input. */
  const jobs = new Map<unknown, string>();
  let starting: string | undefined;
  let warned = false;
  let guards: PathGuards | undefined;
  let policy: { of: SandboxPolicy | undefined; mode: Mode; whole: SandboxPolicy } | undefined;

  async function pathGuards(): Promise<PathGuards | undefined> {
    if (guards || !sandbox || !parsed([...settings.deny, ...settings.ask]).some(isPathRule)) return guards;
    const { PathGuards } = await import('./path-guards.ts');
    return (guards ??= new PathGuards(session));
  }

  /** `--deny rm` has the form of a rule, and guards nothing. Claude Code's own tools have capitals or `__`. */
  async function warnOfIdleRules(names: string[]): Promise<void> {
    warned = true;
    for (const rule of parsed([...settings.deny, ...settings.ask])) {
      if (!/^[a-z][a-z\d-]*$/.test(rule.text) || names.some((name) => covers(rule, name, true))) continue;
      const text = `No tool on offer falls under ${describe(rule)}. For a command, write Bash(${rule.text} *).`;
      await session.append({ type: 'warning', source: 'permissions', text });
    }
  }

  return {
    onEvent(event: SessionEvent): void {
      plan.onEvent(event);
      guards?.onEvent(event);
      if (event.type === 'tool_call' && event.name === 'bash')
        starting = event.input.background ? (event.input.command as string) : undefined;
      else if (event.type === 'tool_result' && event.name === 'bash' && starting) jobs.set(event.data?.job, starting);
    },
    async sandboxPolicy(): Promise<SandboxPolicy | undefined> {
      const now = mode();
      const paths = hasGuards() ? (await pathGuards())?.policy() : undefined;
      if (now !== 'plan' && now !== 'ask') return paths;
      if (!policy || policy.of !== paths || policy.mode !== now)
        policy = { of: paths, mode: now, whole: { ...paths, readOnly: now === 'plan', writesAsk: now === 'ask' } };
      return policy.whole;
    },
    // This hook runs last, so it can take back what the others offered.
    async tools({ tools, disabled }: Turn): Promise<Tool[]> {
      if (!hasGuards()) return [];
      if (!warned) await warnOfIdleRules([...tools.keys(), ...disabled]);
      for (const name of tools.keys()) if (forWholeTool(settings.deny, name, true)) tools.delete(name);
      return [];
    },
    beforeStep: (): Promise<void> => plan.tell(),
    async judge(call: Call, soFar: Verdict | undefined, turn: Turn): Promise<Verdict | undefined> {
      const now = mode();
      const modeMayAsk = now === 'ask' || now === 'plan' || sandbox?.confines === false;
      if (!hasGuards() && soFar?.decision !== 'ask' && (call.tool.readOnly || !modeMayAsk)) return undefined;
      const { judge } = await import('./judge.ts');
      return judge({ turn, mode: now, guards: await pathGuards() }, call, soFar, jobs);
    },
    preview: async (call: Call, turn: Turn): Promise<Partial<Preview> | undefined> =>
      isBuiltIn(call.tool, turn) ? (await import('./preview.ts')).preview(call, turn) : undefined,
    beforeStop: (turn: Turn): Promise<void> => plan.beforeStop(turn),
  };
}

/** Allow, ask and deny rules, the modes, and plans. */
export const permissions: Extension = { name: 'permissions', attach };
