// Puts a recorder and wrappers into the process, and changes none of its code: the supervisor
// plants the jumps, because it will still be there to take them out.
const JUMP = 5;
const kernel = Process.getModuleByName('kernel32.dll');
const kept = [];

function system(name, result, parameters) {
  const abi = Process.pointerSize === 4 ? 'stdcall' : 'win64';
  return new NativeFunction(kernel.getExportByName(name), result, parameters, abi);
}

function compile(source, ringName) {
  const name = Memory.allocUtf16String(ringName);
  const section = system('OpenFileMappingW', 'pointer', ['uint', 'int', 'pointer'])(2, 0, name);
  const view = system('MapViewOfFile', 'pointer', ['pointer', 'uint', 'uint', 'uint', 'size_t']);
  const symbols = { ring: view(section, 2, 0, 0, 0) };
  system('CloseHandle', 'int', ['pointer'])(section);
  if (symbols.ring.isNull()) throw new Error('the process cannot share memory with invivo');
  for (const [, each] of source.matchAll(/^extern .* SYSTEM (\w+)/gm)) symbols[each] = kernel.getExportByName(each);
  return new CModule(source, symbols);
}

// The function comes as a copy, because the one in memory has breakpoints in it.
function* instructions(original) {
  const copy = Memory.alloc(original.length + 16);
  copy.writeByteArray(original);
  for (let at = 0; at < original.length;) {
    const { size, groups, operands } = Instruction.parse(copy.add(at));
    if (at + size > original.length) return;
    const isBranch = ['jump', 'call', 'ret', 'int'].some(each => groups.includes(each));
    const isDirect = groups.includes('jump') && operands[0].type === 'imm';
    const goesTo = isDirect ? ptr(operands[0].value.toString()).sub(copy).toInt32() : -1;
    const relative = operands.find(each => each.type === 'mem' && each.value.base === 'rip');
    yield { at, bytes: original.slice(at, at + size), isBranch, goesTo, distance: relative?.value.disp };
    at += size;
  }
}

// What the jump will cover, as it must be when it has moved by `shift`. Null if it cannot move.
function displaced(original, shift) {
  const moved = [];
  for (const { at, bytes, isBranch, goesTo, distance } of instructions(original)) {
    if (at >= JUMP) {
      if (goesTo >= 0 && goesTo < moved.length) return null;
      continue;
    }
    if (isBranch) return null;
    const view = new DataView(Uint8Array.from(bytes).buffer);
    if (distance !== undefined) {
      const place = bytes.findIndex((_, n) => n + 4 <= bytes.length && view.getInt32(n, true) === distance);
      view.setInt32(place, distance - shift, true);
    }
    moved.push(...new Uint8Array(view.buffer));
  }
  return moved.length >= JUMP ? moved : null;
}

function wrap({ address, original, code, holes, plan }, recorder, { unwindInfo, mark, trailerAt }) {
  const start = ptr(address), steps = Memory.alloc(4 * plan.length);
  const room = Process.pageSize;
  if (code.length + 256 > room) return null;
  const wrapper = Memory.alloc(room, { near: start, maxDistance: 0x40000000 });
  const moved = displaced(original, wrapper.add(code.length).sub(start).toInt32());
  if (!moved) return null;
  plan.forEach((number, at) => steps.add(4 * at).writeS32(number));
  wrapper.writeByteArray([...code, ...moved]);
  for (const [at, name] of holes) wrapper.add(at).writePointer(name === 'plan' ? steps : recorder[name]);
  const writer = new X86Writer(wrapper.add(code.length + moved.length));
  writer.putJmpAddress(start.add(moved.length));
  writer.flush();
  // For formats/windows/wrapper_frames.py.
  wrapper.add(trailerAt).writeByteArray(mark).add(8).writePointer(start);
  wrapper.add(trailerAt + 16).writeU32(code.length).add(4).writeU32(moved.length);
  if (Process.pointerSize === 8) {
    const table = wrapper.add(room - 32);
    [0, code.length, room - 16].forEach((number, at) => table.add(4 * at).writeU32(number));
    table.add(16).writeByteArray(unwindInfo);
    system('RtlAddFunctionTable', 'int', ['pointer', 'uint', 'pointer'])(table, 1, wrapper);
  }
  Memory.protect(wrapper, room, 'r-x');
  kept.push(wrapper, steps);
  return [wrapper.toString(), moved.length];
}

rpc.exports.prepare = (source, ringName, layout, functions) => {
  const recorder = compile(source, ringName);
  kept.push(recorder);
  return functions.map(each => {
    try {
      return wrap(each, recorder, layout);
    } catch {
      return null;
    }
  });
};
