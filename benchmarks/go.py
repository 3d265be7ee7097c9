"""Go, through Delve."""

import os
import subprocess
from functools import partial

from benchmarks.bench import BUILD, invivo, milliseconds, row
from tests.harness import ROOT

MAPS = """package main

import "strconv"

func filled(size int) (map[int]int, map[string]int) {
	numbers, names := map[int]int{}, map[string]int{}
	for n := 0; n < size; n++ {
		numbers[n], names["key"+strconv.Itoa(n)] = n+1, n+1
	}
	return numbers, names
}

func main() {
	fewNumbers, fewNames := filled(1000)
	manyNumbers, manyNames := filled(1000000)
	println(len(fewNumbers), len(fewNames), len(manyNumbers), len(manyNames))
}
"""


async def go_map_key():
    os.environ["PATH"] += f"{os.pathsep}{ROOT / 'build/engines/bin'}"
    (BUILD / "maps.go").write_text(MAPS)
    build = ["go", "build", "-gcflags=-N -l", "-o", "maps", "maps.go"]
    subprocess.run(build, cwd=BUILD, check=True)  # noqa: ASYNC221
    async with invivo() as running:
        probes = [{"where": "maps.go:16"}]
        await running.call("launch", command=[str(BUILD / "maps")], name="t", probes=probes)

        async def look_up(subscript):
            keys = range(100, 1000, 100)
            asked = [subscript.format(each) for each in keys]
            text = await running.call("evaluate", target="t", expressions=asked)
            assert all(f"= {each + 1} " in text for each in keys), text

        for kind, subscript in (("integer", "Numbers[{}]"), ("string", 'Names["key{}"]')):
            works = (partial(look_up, size + subscript) for size in ("many", "few"))
            many, few = await milliseconds(*works, rounds=9)
            title = f"A key in a Go map of a million {kind} keys"
            row(title, many / 9, few / 9, "of a thousand", goal=2)
        await running.call("detach", target="t", kill=True)


BENCHMARKS = [go_map_key]
