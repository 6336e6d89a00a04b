const NEWLINE = 10;
/** The relay's own lines are shorter. */
const LONGEST_LINE = 1024;

export interface FrameHandlers {
  /** The words of a line that began with the token. */
  line(words: string[]): void;
  /** Bytes between such lines. */
  bytes(chunk: Buffer): void;
}

/** Splits what the relay prints, wherever the transport cut it. It holds back one unfinished line at most. */
export function frameReader(token: string, on: FrameHandlers): (chunk: Buffer) => void {
  const mark = Buffer.from(`${token} `);
  let held: Buffer = Buffer.alloc(0);

  /** Where a mark may begin that the data ends in the middle of. */
  const cutMark = (data: Buffer): number => {
    let at = Math.max(0, data.length - mark.length + 1);
    while (!data.subarray(at).equals(mark.subarray(0, data.length - at))) at++;
    return at;
  };

  return (chunk) => {
    let data = held.length > 0 ? Buffer.concat([held, chunk]) : chunk;
    for (;;) {
      const found = data.indexOf(mark);
      const start = found < 0 ? cutMark(data) : found;
      if (start > 0) on.bytes(data.subarray(0, start));
      const end = found < 0 ? -1 : data.indexOf(NEWLINE, start);
      if (end < 0) {
        held = data.subarray(start, start + LONGEST_LINE);
        return;
      }
      on.line(data.toString('utf8', start + mark.length, end).split(' '));
      data = data.subarray(end + 1);
    }
  };
}
