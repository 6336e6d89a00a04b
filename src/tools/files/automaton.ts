// A regex backtracks, so that a glob such as *a*a*a*a*a*a*a*a*b would stall the process. This reads each character once.

/** It takes one character that passes `test`, or none if there is no test, and goes on to all of `next`. */
export interface Node {
  test?: RegExp;
  next: Node[];
}

/** The nodes that the text so far leads to. */
interface State {
  nodes: Node[];
  after: Map<string, State>;
}

const MOST_STATES = 4096;

/** Whether a whole text leads from `start` to `end`. */
export function matcher(start: Node, end: Node): (text: string) => boolean {
  const ids = new Map<Node, number>();
  const states = new Map<string, State>();

  function stateOf(entered: Node[]): State {
    const reached = new Set(entered);
    for (const node of reached) {
      if (!ids.has(node)) ids.set(node, ids.size);
      if (!node.test) for (const next of node.next) reached.add(next);
    }
    const nodes = [...reached].filter((node) => node.test || node === end);
    const key = nodes.map((node) => ids.get(node)).join();
    if (!states.has(key)) states.set(key, { nodes, after: new Map() });
    return states.get(key)!;
  }

  let first = stateOf([start]);
  return (text: string): boolean => {
    if (states.size > MOST_STATES) {
      states.clear();
      first = stateOf([start]);
    }
    let state = first;
    for (const character of text) {
      let after = state.after.get(character);
      if (!after) {
        after = stateOf(state.nodes.flatMap(({ test, next }) => (test?.test(character) ? next : [])));
        state.after.set(character, after);
      }
      state = after;
    }
    return state.nodes.includes(end);
  };
}
