// Runs in the target. It sets the recorder up and places its hooks; no call passes through here.
//
// The hooks are not those of Frida's Interceptor, out of whose code no stack can be unwound.

const JUMP = 5, NEAR_JUMP = 0xe9, ALIGNMENT = 16, NEAR = 0x40000000, CHUNK = 0x10000;
const RTLD_NOW = 2, RTLD_NOLOAD = 4, MFD_CLOEXEC = 1;
const READ_WRITE = 3, READ_EXECUTE = 5, MAP_SHARED = 1, MAP_PRIVATE_ANONYMOUS = 0x22;
// SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV and SIGSYS
const FAULTS = [4, 5, 6, 7, 8, 11, 31], SIGACTION_SIZE = 152;

const hooks = new Map(), trampolines = new Map(), chunks = [];
const state = Memory.alloc(40);
let recorder, shared, layout, entryCode, fridasHooks = [];

function address(name) {
  return Module.getGlobalExportByName?.(name) ?? Module.getExportByName(null, name);
}

function libc(name, result, ...parameters) {
  return new NativeFunction(address(name), result, parameters);
}

// Looking a name up takes the loader's lock, which a suspended thread may hold later.
const mmap = libc("mmap", "pointer", "pointer", "long", "int", "int", "int", "long");
const munmap = libc("munmap", "int", "pointer", "long");

function map(near, size, protection, flags, file) {
  const start = mmap(near, size, protection, flags, file, 0);
  if (start.add(1).isNull()) throw new Error("it may not map memory");
  return start;
}

// The kernel reads, since a library may be gone and a fault here would be the program's.
function bytesAt(start, size) {
  return [...new Uint8Array(start.readVolatile(size))];
}

function distance(from, to) {
  return Number(BigInt(to.toString()) - BigInt(from.toString()));
}

function newFile(name) {
  const file = libc("memfd_create", "int", "pointer", "int")(Memory.allocUtf8String(name), MFD_CLOEXEC);
  if (file < 0) throw new Error("it may not create a memory file");
  return file;
}

function loadThunks({ name, soname }, image) {
  const open = libc("dlopen", "pointer", "pointer", "int");
  let handle = open(Memory.allocUtf8String(soname), RTLD_NOW | RTLD_NOLOAD);
  if (handle.isNull()) {
    const file = newFile(name);
    libc("write", "long", "int", "pointer", "long")(file, image.unwrap(), image.byteLength);
    // The loader remembers a library by its path, and a plain one would be used again.
    handle = open(Memory.allocUtf8String(`/proc/self/fd/././${file}`), RTLD_NOW);
    libc("close", "int", "int")(file);
    // A later gdb would open that path as a descriptor of its own, and wait on it for ever.
    if (!handle.isNull()) handle.add(Process.pointerSize).readPointer().writeUtf8String("/invivo-thunks");
  }
  if (handle.isNull()) throw new Error("it may not load a library from memory");
  return handle.readPointer();
}

// A thread that arrives meanwhile spins on the first two bytes, and never runs half of each.
function overwrite(start, content) {
  Memory.patchCode(start, content.length, (code) => {
    code.writeU16(0xfeeb);
    code.add(2).writeByteArray(content.slice(2));
    code.writeU16(content[0] + 256 * content[1]);
  });
}

// While Frida has a hook in `sigaction`, it keeps the program's handlers of faults for it.
// They are read before that hook comes or goes, and are set again after it.
function setFridasHooks(version) {
  if (fridasHooks.length === 0) return;
  const sigaction = new NativeFunction(ptr(layout.sigaction), "int", ["int", "pointer", "pointer"]);
  const actions = FAULTS.map(() => Memory.alloc(SIGACTION_SIZE));
  FAULTS.forEach((number, at) => sigaction(number, NULL, actions[at]));
  fridasHooks.forEach((hook) => overwrite(hook.start, hook[version]));
  FAULTS.forEach((number, at) => sigaction(number, actions[at], NULL));
}

// An older Frida cannot be told to keep out of `abort`, `exit` and the program's signals.
function removeFridasHooks(originals) {
  fridasHooks = originals
    .map(([start, original]) => ({ start: ptr(start), original }))
    .map((hook) => ({ ...hook, patched: bytesAt(hook.start, hook.original.length) }))
    .filter((hook) => String(hook.patched) !== String(hook.original));
  setFridasHooks("original");
}

function targetOf({ groups, operands }) {
  const isBranch = ["jump", "call", "branch_relative"].some((each) => groups.includes(each));
  return isBranch && operands[0]?.type === "imm" ? ptr(operands[0].value.toString()) : null;
}

function goesOn({ mnemonic, groups }) {
  return !groups.includes("ret") && !mnemonic.endsWith("jmp");
}

// Compilers fill the gap up to the next function with instructions that nothing executes.
function isPadding(start) {
  let at = start;
  while (!at.and(ALIGNMENT - 1).isNull()) {
    const { mnemonic, next } = Instruction.parse(at);
    if (mnemonic !== "nop" && mnemonic !== "int3") return false;
    at = next;
  }
  return distance(start, at) < ALIGNMENT;
}

// Returns the instructions that a hook displaces. `room` is how far the next symbol is, at least.
function examine(start, size, room) {
  const displaced = [], end = start.add(size);
  for (let at = start; at.compare(end) < 0; ) {
    const instruction = Instruction.parse(at), target = targetOf(instruction);
    const into = target ? distance(start, target) : 0;
    if (into > 0 && into < JUMP) throw new Error("it jumps into its first bytes");
    if (distance(start, at) < JUMP) displaced.push(instruction);
    at = instruction.next;
  }
  if (room < JUMP) throw new Error("it is too short for a hook");
  if (size < JUMP) {
    const fits = start.and(ALIGNMENT - 1).toInt32() + JUMP <= ALIGNMENT;
    if (size <= 0 || !fits || goesOn(displaced.at(-1)) || !isPadding(end))
      throw new Error("it is too short for a hook");
  }
  return displaced;
}

// Trampolines are never freed, since a thread can be in one at any time.
function allocateNear(start) {
  const isNear = (each) => Math.abs(distance(start, each)) < NEAR;
  let chunk = chunks.find((each) => each.used < CHUNK && isNear(each.start));
  // Below the code, where it is in the way of no heap.
  for (let below = 2 * CHUNK; !chunk && below < NEAR && start.compare(ptr(below)) > 0; below *= 2) {
    const hint = start.sub(below).and(ptr(CHUNK - 1).not());
    const mapped = map(hint, CHUNK, READ_EXECUTE, MAP_PRIVATE_ANONYMOUS, -1);
    if (isNear(mapped)) chunks.push((chunk = { start: mapped, used: 0 }));
    else munmap(mapped, CHUNK);
  }
  if (!chunk) throw new Error("there is no room for a trampoline near it");
  chunk.used += layout.trampolineSize;
  return chunk.start.add(chunk.used - layout.trampolineSize);
}

function int32(number) {
  if (number !== (number | 0)) throw new Error("it uses an address that a trampoline cannot reach");
  return [...new Uint8Array(Int32Array.of(number).buffer)];
}

function word(pointer) {
  return [...new Uint8Array(BigUint64Array.of(BigInt(pointer.toString())).buffer)];
}

// Calls the recorder, and then does what the displaced instructions did. Its rows tell
// formats/hook_frames.py where the program is at each instruction.
class Trampoline {
  constructor(start, number, displaced) {
    this.base = allocateNear(start);
    this.rows = [];
    // After the rows come two addresses, for a `call` and a `push` to read, and then the code.
    const words = this.base.add(layout.mark.length + 16 * layout.rows), last = displaced.at(-1);
    this.returnAddress = words.add(8);
    this.entry = words.add(16);
    this.code = [];
    this.add(start, 0, [0x68, ...int32(number)]);
    this.addRelative(start, 8, [0xff, 0x15], words);
    displaced.forEach((each) => this.relocate(each));
    this.addRelative(last.next, 0, [NEAR_JUMP], last.next);
    const unused = Array(16 * layout.rows - this.rows.length).fill(0);
    const header = [...layout.mark, ...this.rows, ...unused, ...word(entryCode), ...word(last.next)];
    const content = [...header, ...this.code];
    Memory.patchCode(this.base, content.length, (code) => code.writeByteArray(content));
  }

  get here() {
    return this.entry.add(this.code.length);
  }

  add(programAt, pushed, bytes) {
    this.rows.push(...int32(distance(this.base, this.here)), ...int32(pushed), ...word(programAt));
    this.code.push(...bytes);
  }

  addRelative(programAt, pushed, opcode, target) {
    const end = this.here.add(opcode.length + 4);
    this.add(programAt, pushed, [...opcode, ...int32(distance(end, target))]);
  }

  relocate(instruction) {
    const { address: at, size, groups, operands } = instruction;
    const bytes = bytesAt(at, size), target = targetOf(instruction);
    const memory = operands.find((each) => each.type === "mem" && each.value.base === "rip");
    if (groups.includes("call")) {
      if (!target) throw new Error("it begins with an indirect call");
      // The callee returns into the function, as unwinders expect.
      this.addRelative(at, 0, [0xff, 0x35], this.returnAddress);
      this.addRelative(target, 0, [NEAR_JUMP], target);
    } else if (target) {
      this.addRelative(at, 0, longJump(instruction, bytes), target);
    } else if (memory) {
      // Only an immediate operand can follow the displacement.
      const old = String(int32(memory.value.disp));
      const fits = (each) => String(bytes.slice(each, each + 4)) === old && (bytes[each - 1] & 0xc7) === 5;
      const places = [4, 5, 6, 8].map((each) => size - each).filter((each) => each > 1 && fits(each));
      if (places.length !== 1) throw new Error("its first instructions cannot be moved");
      bytes.splice(places[0], 4, ...int32(memory.value.disp + distance(this.here, at)));
      this.add(at, 0, bytes);
    } else {
      this.add(at, 0, bytes);
    }
  }
}

// The opcode of the same jump with a distance of four bytes.
function longJump({ mnemonic }, bytes) {
  if (mnemonic.endsWith("jmp")) return [NEAR_JUMP];
  if (bytes.length <= 3 && bytes.at(-2) >> 4 === 7) return [0x0f, bytes.at(-2) + 0x10];
  if (bytes.at(-6) === 0x0f && bytes.at(-5) >> 4 === 8) return [0x0f, bytes.at(-5)];
  throw new Error("its first instructions cannot be moved");
}

function newHook(start, size, room, number) {
  const original = bytesAt(start, JUMP), displaced = examine(start, size, room);
  const length = Math.max(distance(start, displaced.at(-1).next), JUMP);
  // A library's hooks go at each `dlclose`, and most come back.
  const key = String([start, number, ...bytesAt(start, length)]);
  if (!trampolines.has(key)) trampolines.set(key, new Trampoline(start, number, displaced).entry);
  const patched = [NEAR_JUMP, ...int32(distance(start.add(JUMP), trampolines.get(key)))];
  return { start, number, length, original, patched };
}

function remove({ start, original, patched }) {
  try {
    // A breakpoint can be on its first byte.
    if (String(bytesAt(start, JUMP).slice(1)) === String(patched.slice(1))) overwrite(start, original);
  } catch {
    // Its library has been unloaded.
  }
}

rpc.exports = {
  // Returns the descriptor of the shared memory, for invivo to open too.
  prepare(source, size, given, originals, image) {
    layout = given;
    removeFridasHooks(originals);
    recorder = new CModule(source, { state, clock_gettime: address("clock_gettime") });
    if (Number(new NativeFunction(recorder.shared_size, "uint64", [])()) !== size)
      throw new Error("the recorder has another layout");
    const base = loadThunks(layout, image);
    const file = newFile("invivo-calls");
    libc("ftruncate", "int", "int", "long")(file, size);
    shared = map(NULL, size, READ_WRITE, MAP_SHARED, file);
    entryCode = base.add(layout.entry);
    [shared, base.add(layout.thunks), base.add(layout.table), base.add(layout.control)]
      .forEach((each, at) => state.add(8 * at).writePointer(each));
    new NativeFunction(recorder.enable, "void", [])();
    return file;
  },

  close(file) {
    libc("close", "int", "int")(file);
  },

  ownThreads(threads) {
    return threads.filter((each) => Cloak.hasThread(each));
  },

  // Have exactly the `wanted` hooks. The program's threads are suspended. Answers for each with
  // the bytes that it displaces, or why it cannot be had.
  place(wanted) {
    const numbers = new Map(wanted.map(([start, , , number]) => [start, number]));
    for (const [start, hook] of hooks) {
      if (numbers.get(start) === hook.number) continue;
      remove(hook);
      hooks.delete(start);
    }
    const answers = {};
    for (const [start, ...rest] of wanted) {
      try {
        if (!hooks.has(start)) {
          const hook = newHook(ptr(start), ...rest);
          overwrite(hook.start, hook.patched);
          hooks.set(start, hook);
        }
        answers[start] = hooks.get(start).length;
      } catch (error) {
        answers[start] = error.message;
      }
    }
    return answers;
  },

  dispose(reason) {
    if (reason !== "unload") return;
    shared?.writeU64(0);
    hooks.forEach(remove);
    // As it leaves, Frida sets the handlers that it believes the program to have.
    setFridasHooks("patched");
  },
};
