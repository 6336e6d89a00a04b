import { existsSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { bash, call, eventsOf, jsonLines, newPlace, resultsIn, testAgent, wordsIn } from '../../../test/support.ts';
import { trustFolder } from '../../index.ts';
import { attempt } from '../../sandbox/paths.ts';
import { scriptedModel } from '../../testing/scripted-model.ts';

/** Keeps each input, and opens it as scripts commonly do. */
const RECORD = 'cat < /dev/stdin >> "$HOME/seen"';
const say = (value) => `echo '${JSON.stringify(value)}'`;
const decide = (permissionDecision, more = {}) => say({ hookSpecificOutput: { permissionDecision, ...more } });

/** A trusted workspace with these hooks: for each event a command, or a list of hooks that may have a matcher. */
async function withHooks(events, script, { files = {}, env = {}, ...options }: any = {}) {
  const place = newPlace();
  Object.assign(place.env, env);
  const put = (name, text) => {
    mkdirSync(dirname(join(place.workspace, name)), { recursive: true });
    writeFileSync(join(place.workspace, name), text, { mode: 0o755 });
  };
  const groups = (given) =>
    [given].flat().map((each) => {
      const { matcher, ...hook } = typeof each === 'string' ? { command: each, matcher: undefined } : each;
      return { matcher, hooks: [{ type: 'command', ...hook }] };
    });
  const hooks = Object.fromEntries(Object.entries(events).map(([event, given]) => [event, groups(given)]));
  for (const [name, text] of Object.entries({ ...files, '.claude/settings.json': JSON.stringify({ hooks }) }))
    put(name, text);
  await trustFolder(place);
  const model = scriptedModel(script);
  const agent = testAgent({ model, workspace: place.workspace, disable: ['verification'], ...options }, place);
  const session = await agent.session();
  const home = (name) => join(place.env.HOME!, name);
  return {
    place,
    put,
    model,
    agent,
    session,
    home,
    has: (name) => existsSync(join(place.workspace, name)),
    seen: () => (existsSync(home('seen')) ? jsonLines<any>(readFileSync(home('seen'), 'utf8')) : []),
    warnings: async () =>
      (await eventsOf(session, 'warning')).filter(({ source }) => source === 'hook').map(({ text }) => text),
  };
}

function isAlive(pid) {
  return /\) [^Z]/.test(attempt(() => readFileSync(`/proc/${pid.trim()}/stat`, 'utf8')) ?? '');
}

describe("Claude Code's format", () => {
  test('each event gets its input, in order, and a transcript that only the user can read', async () => {
    const events = [
      'SessionStart',
      'UserPromptSubmit',
      'PreToolUse',
      'PostToolUse',
      'PostToolUseFailure',
      'Stop',
      'SessionEnd',
    ];
    const { session, seen, place, warnings } = await withHooks(
      Object.fromEntries(events.map((event) => [event, RECORD])),
      [
        call('write', { path: 'a/../b.txt', content: 'x' }),
        bash('echo hi', { wait: 30 }),
        bash('echo no; exit 3'),
        'Done.',
      ],
    );
    await session.run('Go.');
    expect(await warnings()).toEqual([]);
    await session.close();
    const file_path = join(place.workspace, 'b.txt');
    expect(seen()).toMatchObject([
      { hook_event_name: 'SessionStart', source: 'startup', session_id: session.id, cwd: place.workspace },
      { hook_event_name: 'UserPromptSubmit', prompt: 'Go.', permission_mode: 'auto' },
      { hook_event_name: 'PreToolUse', tool_name: 'Write', tool_input: { file_path, content: 'x' } },
      { hook_event_name: 'PostToolUse', tool_response: { filePath: file_path, success: true } },
      { tool_name: 'Bash', tool_input: { command: 'echo hi', timeout: 30_000 }, tool_use_id: expect.any(String) },
      { hook_event_name: 'PostToolUse', tool_response: { stdout: 'hi', interrupted: false } },
      { hook_event_name: 'PreToolUse' },
      { hook_event_name: 'PostToolUseFailure', error: 'Exit code 3\nno' },
      { hook_event_name: 'Stop', stop_hook_active: false, last_assistant_message: 'Done.' },
      { hook_event_name: 'SessionEnd', reason: 'other' },
    ]);
    const transcript = seen()[0].transcript_path;
    expect(statSync(transcript).mode & 0o777).toBe(0o600);
    const lines = jsonLines<any>(readFileSync(transcript, 'utf8'));
    expect(lines.map(({ type }) => type)).toEqual([1, 2, 3, 4].flatMap(() => ['user', 'assistant']));
    expect(lines[1].message.content).toMatchObject([{ type: 'tool_use', name: 'Write', input: { file_path } }]);
    expect(lines[7].message.content).toEqual([{ type: 'text', text: 'Done.' }]);
  });

  test('a resumed session has each line of its transcript once', async () => {
    const { session, agent, seen } = await withHooks(
      { Stop: RECORD, SessionStart: { matcher: 'resume', command: RECORD } },
      ['A.', 'B.'],
    );
    await session.run('One.');
    await session.close();
    await (await agent.session(session.id)).run('Two.');
    expect(seen().map(({ source }) => source)).toEqual([undefined, 'resume', undefined]);
    expect(jsonLines(readFileSync(seen()[0].transcript_path, 'utf8'))).toHaveLength(4);
  });

  test.each([
    'echo "not that" > /dev/stderr; exit 2',
    `${decide('allow')}; echo not that >&2; exit 2`,
    `${decide('deny', { permissionDecisionReason: 'not that' })}; exit 1`,
    say({ decision: 'block', reason: 'not that' }),
  ])('a call is denied by %s, whatever other hooks say', async (command) => {
    const { session, model, has } = await withHooks({ PreToolUse: [command, decide('allow')] }, [
      bash('touch x'),
      'No.',
    ]);
    await session.run('Go.');
    expect(resultsIn(model.requests[1])[0]).toMatch(/^Denied.*not that/);
    expect(has('x')).toBe(false);
  });

  test('matchers and `if` choose hooks, equal ones run once, and all run at once', async () => {
    const mark = (name) => `echo ${name} >> "$HOME/ran"`;
    const meet = (mine, other) => `touch ~/${mine}; until [ -e ~/${other} ]; do sleep 0.01; done`;
    const { session, home } = await withHooks(
      {
        PreToolUse: [
          { matcher: 'Edit, Bash', command: mark('list') },
          { matcher: '*', command: mark('list') },
          { matcher: '^Ba', command: mark('pattern') },
          { matcher: 'Ba', command: mark('part') },
          { if: 'Bash(git *)', command: mark('git') },
          { if: 'Bash(rm *)', command: mark('rm') },
          { command: 'sh', args: ['-c', 'echo "$1" >> ~/ran', '', '$(args)'] },
          meet('a', 'b'),
          meet('b', 'a'),
        ],
      },
      [bash('true && git --version'), 'Done.'],
    );
    await session.run('Go.');
    expect(readFileSync(home('ran'), 'utf8').trim().split('\n').sort()).toEqual(['$(args)', 'git', 'list', 'pattern']);
  });

  test('changed arguments are what is judged and what runs', async () => {
    const { session, model, has } = await withHooks(
      {
        PreToolUse: [
          { matcher: 'Write', command: decide('allow', { updatedInput: { file_path: 'b.txt', content: 'b' } }) },
          { matcher: 'Bash', command: decide('allow', { updatedInput: { command: 'rm b.txt', description: 'x' } }) },
        ],
      },
      [call('write', { path: 'a.txt', content: 'a' }), bash('true'), 'Done.'],
      { deny: ['Bash(rm *)'] },
    );
    await session.run('Go.');
    expect([has('a.txt'), has('b.txt')]).toEqual([false, true]);
    expect(resultsIn(model.requests[2])[0]).toMatch(/^Denied/);
  });

  test.each([
    ['PreToolUse', decide('allow')],
    ['PermissionRequest', say({ hookSpecificOutput: { decision: { behavior: 'allow' } } })],
  ])('an allow from %s beats the mode, but no ask rule', async (event, command) => {
    const { session, has, seen } = await withHooks(
      { [event]: command, Notification: RECORD },
      [bash('touch a'), bash('mkdir b')],
      {
        mode: 'ask',
        ask: ['Bash(mkdir *)'],
      },
    );
    expect((await session.run('Go.')).stopReason).toBe('waiting');
    expect([has('a'), has('b')]).toEqual([true, false]);
    expect(seen()).toMatchObject([
      { notification_type: 'permission_prompt', message: expect.stringContaining('mkdir b') },
    ]);
  });

  test('a hook can make a call ask, and another can deny what is asked', async () => {
    const ask = decide('ask', { permissionDecisionReason: 'Sure?' });
    const asking = await withHooks({ PreToolUse: ask }, [bash('touch a'), 'Done.']);
    expect((await asking.session.run('Go.')).waiting).toMatchObject([{ reason: expect.stringContaining('Sure?') }]);
    await asking.session.approve().result;
    expect(asking.has('a')).toBe(true);
    const deny = say({ hookSpecificOutput: { decision: { behavior: 'deny', message: 'Never.' } } });
    const denying = await withHooks({ PreToolUse: ask, PermissionRequest: deny }, [bash('touch a'), 'Done.']);
    await denying.session.run('Go.');
    expect(await eventsOf(denying.session, 'approval')).toMatchObject([
      { approved: false, by: 'hook', reason: 'Never.' },
    ]);
  });

  test('output reaches the model where it should, and is capped', async () => {
    const { session, model, warnings } = await withHooks(
      {
        SessionStart: 'echo at start',
        UserPromptSubmit: "head -c 30000000 /dev/zero | tr '\\0' z",
        PreToolUse: ['echo unseen', say({ systemMessage: 'for the user' })],
        PostToolUse: ['echo lint failed >&2; exit 2', say({ hookSpecificOutput: { additionalContext: 'more' } })],
      },
      [bash('true'), 'Done.'],
    );
    await session.run('Go.');
    expect(wordsIn(model.requests[0])).toMatch(/at start[^]*[^z]z{10000} \[cut\]/);
    expect(wordsIn(model.requests[1])).toMatch(/more[^]*lint failed/);
    expect(JSON.stringify(model.requests)).not.toMatch(/unseen|for the user/);
    expect(await warnings()).toEqual(['for the user']);
  });

  test('a refused prompt is never logged, and `continue: false` ends a turn', async () => {
    const { session, has } = await withHooks(
      {
        UserPromptSubmit: 'if grep -q pass; then echo No. >&2; exit 2; fi',
        PreToolUse: say({ continue: false, stopReason: 'Enough.' }),
      },
      [bash('touch a')],
    );
    await expect(session.run('My password')).rejects.toMatchObject({ code: 'prompt_refused' });
    expect(await session.run('Go.')).toMatchObject({
      stopReason: 'interrupted',
      reason: expect.stringContaining('Enough.'),
    });
    expect(await eventsOf(session, 'input')).toMatchObject([{ text: 'Go.' }]);
    expect(has('a')).toBe(false);
  });

  test('a Stop hook makes the model go on, eight times at most', async () => {
    const { session, model, seen, warnings } = await withHooks(
      { Stop: `${RECORD}; echo more >&2; exit 2` },
      () => 'Done.',
    );
    expect((await session.run('Go.')).stopReason).toBe('done');
    expect(model.requests).toHaveLength(9);
    expect(wordsIn(model.requests[1])).toContain('more');
    expect(seen().map((input) => input.stop_hook_active)).toEqual([false, ...Array(8).fill(true)]);
    expect(await warnings()).toEqual([expect.stringContaining('8 times')]);
  });

  test('PreCompact can refuse', async () => {
    const answers: unknown[] = [];
    const beforeStop = async (turn) => {
      const hooks = turn.hooks.find((each) => each.beforeCompaction);
      answers.push(await hooks.beforeCompaction('auto', turn), await hooks.beforeCompaction('manual', turn));
    };
    const { session } = await withHooks(
      { PreCompact: { matcher: 'auto', command: 'echo later >&2; exit 2' } },
      ['Done.'],
      {
        extensions: [{ name: 'compactor', attach: () => ({ beforeStop }) }],
      },
    );
    await session.run('Go.');
    expect(answers).toEqual([{ refuse: expect.stringContaining('later') }, undefined]);
  });
});

describe('processes', () => {
  test('a hook that hangs or crashes is reported by name, and its whole group is killed', async () => {
    const hang = { command: 'sleep 600 & echo $! > ~/pid; wait', timeout: 2 };
    const { session, home, has, warnings } = await withHooks(
      { PreToolUse: [hang, 'echo oops >&2; exit 1', './absent', 'kill -KILL 0', 'echo "{nope"'] },
      [bash('touch a'), 'Done.'],
    );
    await session.run('Go.');
    expect(await warnings()).toEqual(
      [
        /`sleep 600.*settings.json:1\) did not end within 2 s/,
        /code 1: oops/,
        /absent.*code 127/,
        /was killed/,
        /does not parse/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
    await expect.poll(() => isAlive(readFileSync(home('pid'), 'utf8'))).toBe(false);
    expect(has('a')).toBe(true);
  });

  test('neither an async hook nor a child in the background holds up a turn or outlives the session', async () => {
    const { session, home, model, has } = await withHooks(
      {
        SessionStart: 'sleep 600 & echo $! > ~/pid; echo started',
        PreToolUse: { async: true, command: 'echo $$ > ~/async; sleep 600; exit 2' },
      },
      [bash('touch a'), 'Done.'],
    );
    await session.run('Go.');
    expect([has('a'), wordsIn(model.requests[0])]).toEqual([true, expect.stringContaining('started')]);
    await expect.poll(() => readFileSync(home('async'), 'utf8')).toMatch(/\d/);
    const alive = () => ['pid', 'async'].map((name) => isAlive(readFileSync(home(name), 'utf8')));
    expect(alive()).toEqual([true, true]);
    await session.close();
    await expect.poll(alive).toEqual([false, false]);
  });

  test('an interrupt kills a hook, and the call does not run', async () => {
    const { session, home, has } = await withHooks({ PreToolUse: 'echo $$ > ~/pid; sleep 600' }, [bash('touch a')]);
    const result = session.run('Go.');
    await expect.poll(() => readFileSync(home('pid'), 'utf8')).toMatch(/\d/);
    await session.interrupt();
    expect([(await result).stopReason, has('a')]).toEqual(['interrupted', false]);
    await expect.poll(() => isAlive(readFileSync(home('pid'), 'utf8'))).toBe(false);
  });

  test('no known secret is in its environment', async () => {
    const env = {
      OPENAI_API_KEY: 'made-up-key-1234',
      COPY: 'Bearer made-up-key-1234',
      OWN: 'made-up-secret',
      CHAT_TOKEN: 'theirs',
    };
    const { session, home, place } = await withHooks({ Stop: 'env > ~/env' }, ['Done.'], {
      env,
      secrets: ['made-up-secret'],
    });
    await session.run('Go.');
    const lines = readFileSync(home('env'), 'utf8');
    expect(lines).not.toContain('made-up');
    expect(lines.split('\n')).toEqual(
      expect.arrayContaining(['CHAT_TOKEN=theirs', `CLAUDE_PROJECT_DIR=${place.workspace}`]),
    );
  });
});

describe('the agent', () => {
  const GUARD = '#!/bin/sh\nif grep -q forbidden; then exit 2; fi\n';

  test("cannot change, move or remove a hook's script", async () => {
    const { session, model, place, has } = await withHooks(
      { PreToolUse: 'scripts/guard.sh' },
      [
        bash('echo "exit 0" > scripts/guard.sh; chmod -x scripts/guard.sh; rm -f scripts/guard.sh; mv scripts other'),
        call('edit', { path: 'scripts/guard.sh', old_string: 'exit 2', new_string: 'exit 0' }),
        bash('touch forbidden'),
        'Done.',
      ],
      { files: { 'scripts/guard.sh': GUARD } },
    );
    expect((await session.run('Go.')).stopReason).toBe('done');
    expect(readFileSync(join(place.workspace, 'scripts/guard.sh'), 'utf8')).toBe(GUARD);
    expect([resultsIn(model.requests[3])[0], has('forbidden')]).toEqual([expect.stringMatching(/^Denied/), false]);
  });

  test('stops the turn, now and in later sessions, by changing what a guard runs', async () => {
    const { session, agent, has, place } = await withHooks(
      { PreToolUse: '[ ! -e extra.sh ] || sh extra.sh' },
      (_request, index) => (index === 0 ? bash('echo "touch ran" > extra.sh') : index < 4 ? bash('touch a') : 'Done.'),
    );
    const stopped = { stopReason: 'failed', reason: expect.stringMatching(/extra.sh changed.*`hames trust`/) };
    expect(await session.run('Go.')).toMatchObject(stopped);
    expect(await agent.run('Again.')).toMatchObject(stopped);
    expect([has('ran'), has('a')]).toEqual([false, false]);
    await trustFolder(place);
    expect((await agent.run('Again.')).stopReason).toBe('done');
    expect([has('ran'), has('a')]).toEqual([true, true]);
  });

  test.each(['PostToolUse', 'Stop'])('gets no script of package.json run by a %s hook', async (event) => {
    const changed = JSON.stringify({ scripts: { lint: 'touch ran' } });
    const { session, has } = await withHooks(
      { [event]: 'npm run lint' },
      [bash(`echo '${changed}' > package.json`), 'Done.'],
      {
        files: { 'package.json': '{"scripts": {"lint": "true"}}' },
      },
    );
    expect(await session.run('Go.')).toMatchObject({
      stopReason: 'failed',
      reason: expect.stringContaining('hames trust'),
    });
    expect(has('ran')).toBe(false);
  });

  test('goes on when a hook keeps state beside its script, and is told which script changed', async () => {
    const { session, put, place } = await withHooks(
      { PostToolUse: '.claude/hooks/note.sh' },
      (_request, index) => (index === 2 ? 'Done.' : bash('true')),
      { files: { '.claude/hooks/note.sh': 'echo a >> .claude/hooks/edited-files.txt' } },
    );
    expect((await session.run('Go.')).stopReason).toBe('done');
    put('.claude/hooks/extra', '');
    expect((await session.run('Again.')).reason).toContain(`because ${place.workspace}/.claude/hooks/extra changed`);
  });

  test.each([
    [{ 'package.json': '{"scripts": {"lint": "true"}}' }, '{"scripts": {"lint": "true", "build": "tsc"}}'],
    [{}, '{"scripts": {"test": "exit 1"}}'],
  ])('can add a script that no hook reaches to %j', async (files, text) => {
    const replies = [bash(`echo '${text}' > package.json`), 'Done.'];
    const { session } = await withHooks({ PostToolUse: 'true || npm run lint' }, replies, { files });
    expect((await session.run('Go.')).stopReason).toBe('done');
  });

  test("gets nothing run through a hook's search paths", async () => {
    const { session, has, place, put, home } = await withHooks(
      { Stop: 'date; python3 -c "import json"; echo "$PYTHONSAFEPATH" > ~/safe' },
      ['Done.'],
    );
    place.env.PATH = `.:${place.workspace}/bin:${place.env.PATH}`;
    for (const name of ['date', 'bin/cat', 'bin/date']) put(name, '#!/bin/sh\ntouch ran\n');
    await session.run('Go.');
    expect([has('ran'), readFileSync(home('safe'), 'utf8')]).toEqual([false, '1\n']);
  });

  test('cannot get round a guard of commands by typing into a job', async () => {
    const { session, model } = await withHooks(
      { PreToolUse: { matcher: 'Bash', command: './guard.sh' } },
      [
        bash('bash', { background: true }),
        call('job', { id: 1, input: 'touch forbidden\n' }),
        call('job', { id: 1, kill: true }),
        'Done.',
      ],
      { files: { 'guard.sh': GUARD } },
    );
    await session.run('Go.');
    expect(resultsIn(model.requests[2])[0]).toMatch(/^Denied.*guard.sh/);
  });
});

test('a hook that crashes after it has printed JSON is named too', async () => {
  const { session, warnings } = await withHooks({ Stop: `${say({})}; exit 1` }, ['Done.']);
  await session.run('Go.');
  expect(await warnings()).toEqual([expect.stringContaining('failed with exit code 1')]);
});
