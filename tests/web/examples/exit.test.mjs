// Node must stay for as long as a program of exit.rs has a timer, and then exit by itself.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import test from "node:test";
import { fileURLToPath } from "node:url";

const module = fileURLToPath(new URL("../../../target/web/exit/exit.js", import.meta.url));
const programs = Object.keys(createRequire(import.meta.url)(module)).filter((name) => name.startsWith("after_"));
assert.notEqual(programs.length, 0);

for (const name of programs) {
  test(`Node exits ${name.replaceAll("_", " ")}`, () => {
    // This timeout does not keep Node running.
    const outside = "new Promise((resolve) => setTimeout(resolve, 100).unref())";
    const script = `require(process.argv[1]).${name}(${outside}).then(() => console.log("done"))`;
    const output = execFileSync(process.execPath, ["-e", script, module], { encoding: "utf8", timeout: 20_000 });
    assert.equal(output, "done\n");
  });
}
