// How numbers are written. Scores arrive rounded; these only pad them.

export const fixed = (value) => value.toFixed(4);
export const signed = (value) =>
  Math.abs(value) < 0.00005 ? fixed(0) : (value > 0 ? "+" : "") + fixed(value);
export const bounds = (low, high, write = fixed) => `[${write(low)}, ${write(high)}]`;
export const whole = (value) => String(value).replace(/\B(?=(\d{3})+$)/g, ",");
export const counted = (n, one, many = `${one}s`) => `${whole(n)} ${n === 1 ? one : many}`;
export const percent = (share) => `${100 * Math.min(1, Math.max(0, share))}%`;
export const capital = (words) => words[0].toUpperCase() + words.slice(1);
