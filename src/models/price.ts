import { promptTokens, type Usage } from '../protocol/messages.ts';

/** Dollars per million tokens. A cache rate that is absent is the input rate. */
export interface Rates {
  input: number;
  output: number;
  cacheRead?: number;
  cacheWrite?: number;
}

export interface Price extends Rates {
  /** In rising order. A prompt of more than `above` tokens is billed wholly at that tier's rates. */
  tiers?: (Rates & { above: number })[];
}

/** Dollars for one call; null without a price. */
export function costOf(usage: Usage, price: Price | undefined): number | null {
  if (!price) return null;
  const prompt = promptTokens(usage);
  const rates = price.tiers?.findLast((tier) => prompt > tier.above) ?? price;
  const { input, output, cacheRead = input, cacheWrite = input } = rates;
  return (
    (usage.input * input + usage.cacheRead * cacheRead + usage.cacheWrite * cacheWrite + usage.output * output) / 1e6
  );
}
