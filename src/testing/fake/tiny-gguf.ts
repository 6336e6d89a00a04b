// A model file for a real llama-server. Its one layer is faint noise, and its embeddings make it recite a few tokens.

const WIDTH = 32;
const ALIGNMENT = 32;
const [U32, I32, F32, BOOL, STRING, ARRAY] = [4, 5, 6, 7, 8, 9];
const [UNKNOWN_TOKEN, CONTROL_TOKEN, CUSTOM_TOKEN, BYTE_TOKEN] = [2, 3, 4, 6];

/** ChatML with tools. Like the strict templates of real models, it refuses two user messages in a row. */
const TEMPLATE = `
{%- if tools %}{{ '<|im_start|>system\\nTools: ' + tools | tojson + '<|im_end|>\\n' }}{% endif %}
{%- for message in messages %}
  {%- if message.role == 'user' and not loop.first and messages[loop.index0 - 1].role == 'user' %}
    {{- raise_exception('Conversation roles must alternate') }}
  {%- endif %}
  {{- '<|im_start|>' + message.role + '\\n' }}
  {%- if message.reasoning_content %}{{ '<think>' + message.reasoning_content + '</think>' }}{% endif %}
  {{- message.content or '' }}
  {%- for call in message.tool_calls or [] %}
    {{- '<tool_call>\\n{"name": "' + call.function.name + '", "arguments": ' + call.function.arguments | tojson + '}\\n</tool_call>' }}
  {%- endfor %}
  {{- '<|im_end|>\\n' }}
{%- endfor %}
{%- if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}`;

const u32 = (value: number): Buffer => Buffer.from(Uint32Array.of(value).buffer);
const u64 = (value: number): Buffer => Buffer.from(BigUint64Array.of(BigInt(value)).buffer);
const f32 = (value: number): Buffer => Buffer.from(Float32Array.of(value).buffer);
const text = (value: string): Buffer => Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);
const list = (type: number, items: Buffer[]): Buffer => Buffer.concat([u32(type), u64(items.length), ...items]);

/** Whatever it is asked, the model says `words`, a token each and all different, and then stops or starts again. */
export function tinyGguf(words: string[], { endless = false } = {}): Buffer {
  const bytes = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).padStart(2, '0').toUpperCase()}>`);
  const controls = ['<s>', '<|im_end|>', '<|im_start|>'];
  const tokens = ['<unk>', ...controls, ...bytes, ...words];
  const types = [UNKNOWN_TOKEN, ...controls.map(() => CONTROL_TOKEN), ...bytes.map(() => BYTE_TOKEN)];
  types.push(...words.map(() => CUSTOM_TOKEN));
  const [end, first] = [tokens.indexOf('<|im_end|>'), tokens.length - words.length];

  const metadata: [string, number, Buffer][] = [
    ['general.architecture', STRING, text('llama')],
    ['llama.context_length', U32, u32(8192)],
    ['llama.embedding_length', U32, u32(WIDTH)],
    ['llama.feed_forward_length', U32, u32(WIDTH)],
    ['llama.block_count', U32, u32(1)],
    ['llama.attention.head_count', U32, u32(1)],
    ['llama.attention.layer_norm_rms_epsilon', F32, f32(1e-5)],
    ['tokenizer.ggml.model', STRING, text('llama')],
    ['tokenizer.ggml.tokens', ARRAY, list(STRING, tokens.map(text))],
    ['tokenizer.ggml.token_type', ARRAY, list(I32, types.map(u32))],
    ['tokenizer.ggml.bos_token_id', U32, u32(tokens.indexOf('<s>'))],
    ['tokenizer.ggml.eos_token_id', U32, u32(end)],
    ['tokenizer.ggml.add_space_prefix', BOOL, Buffer.of(0)],
    ['tokenizer.chat_template', STRING, text(TEMPLATE)],
  ];

  // A word's embedding is its place in `words`, from 1, and every other token's is 0. The output maps a place to the
  // token that follows it.
  const placeOf = (token: number): number => Math.max(token - first + 1, 0);
  const after = (place: number): number => (place < words.length ? first + place : endless ? first : end);
  type Tensor = [name: string, rows: number, value: (row: number, column: number) => number];
  const noise = (row: number, column: number): number => Math.sin(row * 1299.709 + column * 78.233) / 100;
  const tensors: Tensor[] = [
    ['token_embd', tokens.length, (token, column) => Number(column === placeOf(token))],
    ['output', tokens.length, (token, column) => (column <= words.length && token === after(column) ? 10 : 0)],
    ...['output_norm', 'blk.0.attn_norm', 'blk.0.ffn_norm'].map((name): Tensor => [name, 1, () => 1]),
    ...['attn_q', 'attn_k', 'attn_v', 'attn_output', 'ffn_gate', 'ffn_up', 'ffn_down'].map((name): Tensor => [
      `blk.0.${name}`,
      WIDTH,
      noise,
    ]),
  ];

  const parts = [Buffer.from('GGUF'), u32(3), u64(tensors.length), u64(metadata.length)];
  const header: Buffer[] = [...parts, ...metadata.flatMap(([key, type, value]) => [text(key), u32(type), value])];
  const weights: number[] = [];
  for (const [name, rows, value] of tensors) {
    const shape = rows > 1 ? [WIDTH, rows] : [WIDTH];
    // Type 0 is 32-bit floats.
    header.push(text(`${name}.weight`), u32(shape.length), ...shape.map(u64), u32(0), u64(weights.length * 4));
    for (let at = 0; at < rows * WIDTH; at++) weights.push(value(Math.floor(at / WIDTH), at % WIDTH));
  }
  const length = header.reduce((sum, part) => sum + part.length, 0);
  const padded = Buffer.concat(header, Math.ceil(length / ALIGNMENT) * ALIGNMENT);
  return Buffer.concat([padded, Buffer.from(Float32Array.from(weights).buffer)]);
}
