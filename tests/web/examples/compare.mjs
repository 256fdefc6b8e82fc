// Prints the table of compare.rs. The libraries take turns, and each figure is a median.
import { setTimeout } from "node:timers/promises";
import compare from "../../../target/web/compare/compare.js";

const LIBRARIES = ["tickwheel", "gloo-timers", "futures-timer", "wasmtimer"];
const ROUNDS = 5;

const row = (cells) => console.log(`| ${cells.join(" | ")} |`);
row(["Timers pending", ...LIBRARIES]);
console.log(`|${"--:|".repeat(LIBRARIES.length + 1)}`);

for (const pending of [1, 200, 20_000]) {
  const samples = LIBRARIES.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, library] of LIBRARIES.entries()) {
      samples[index].push(await compare.replace(library, pending));
      // A library clears up in its own time, not in the next one's.
      await setTimeout(20);
    }
  }
  const [ours, ...peers] = samples.map((times) => times.sort((a, b) => a - b)[ROUNDS >> 1]);
  const ratios = peers.map((time) => `${time.toFixed(0)} ns (${(time / ours).toFixed(1)}x)`);
  row([pending.toLocaleString("en"), `${ours.toFixed(0)} ns`, ...ratios]);
}
// wasmtimer's timeout outlives its last timer.
process.exit();
