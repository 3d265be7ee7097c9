import com.sun.jdi.Method;

import java.nio.ByteBuffer;
import java.util.*;
import java.util.stream.*;

/** A method's instructions, as chapter 6 of the JVM specification has them. */
final class Bytecode {
    static final int GET_STATIC = 178, NEW = 187, INVOKE_DYNAMIC = 186, GOTO = 167;
    private static final int TABLE_SWITCH = 170, LOOKUP_SWITCH = 171, WIDE = 196, IINC = 132;
    private static final int ALOAD = 25, ALOAD_0 = 42, ASTORE = 58, ASTORE_0 = 75;
    private static final int ISTORE = 54, ISTORE_0 = 59, INVOKE_VIRTUAL = 182;
    private static final int ATHROW = 191, CHECKCAST = 192, GOTO_W = 200;

    private final ByteBuffer code;

    /** The index of each instruction. */
    final NavigableSet<Integer> starts = new TreeSet<>();

    Bytecode(Method method) {
        code = ByteBuffer.wrap(method.bytecodes());
        for (int at = 0; at < code.limit(); at += length(at)) starts.add(at);
    }

    int opcode(int at) {
        return code.get(at) & 0xff;
    }

    /** The entry of the constant pool that an instruction names. */
    int constant(int at) {
        return code.getShort(at + 1) & 0xffff;
    }

    List<Integer> returns() {
        return starts.stream().filter(this::isAReturn).collect(Collectors.toList());
    }

    boolean isJumpedTo(int index) {
        return starts.stream().anyMatch(at -> at >= index && targets(at).contains(index));
    }

    /** The cases of the first `tableswitch`, without its default. */
    List<Integer> firstSwitch() {
        return starts.stream()
                .filter(at -> opcode(at) == TABLE_SWITCH)
                .findFirst()
                .map(at -> targets(at).stream().skip(1).collect(Collectors.toList()))
                .orElse(List.of());
    }

    /** What can run after this instruction, without an exception or a loop's next round. */
    Set<Integer> reachedFrom(int start) {
        Set<Integer> reached = new HashSet<>();
        for (int at : starts.tailSet(start, true)) {
            if (at != start && !reached.contains(at)) continue;
            if (goesOn(at)) reached.add(at + length(at));
            targets(at).stream().filter(x -> x > at).forEach(reached::add);
        }
        return reached;
    }

    boolean followsAnIntStore(int at) {
        Integer before = starts.lower(at);
        return before != null && slot(before, ISTORE, ISTORE_0) >= 0;
    }

    /** Whether it throws what a handler of this method has caught, as the end of `finally` does. */
    boolean isARethrow(int at) {
        if (!starts.contains(at) || opcode(at) != ATHROW || at == 0) return false;
        int load = starts.lower(at);
        if (opcode(load) == CHECKCAST) load = starts.lower(load);
        int slot = slot(load, ALOAD, ALOAD_0);
        if (slot < 0) return false;
        for (int store : starts.headSet(load, false).descendingSet()) {
            if (slot(store, ASTORE, ASTORE_0) == slot) return isAHandler(store);
        }
        return false;
    }

    /** Whether this is the handler with which javac closes the resource of a `try`. */
    boolean closesAResource(int from, int to) {
        if (!isAHandler(from)) return false;
        List<Integer> rest = new ArrayList<>(starts.subSet(from, to));
        // It ends in `error.addSuppressed(other); throw error;`.
        int last = rest.size() - 1;
        return last >= 5
                && isARethrow(rest.get(last))
                && opcode(rest.get(last - 2)) == INVOKE_VIRTUAL
                && isAHandler(rest.get(last - 5));
    }

    /** Whether these instructions only call a method of a variable, as the end of a `try` does. */
    boolean onlyClose(Collection<Integer> indexes) {
        return indexes.stream()
                .allMatch(
                        at ->
                                slot(at, ALOAD, ALOAD_0) >= 0
                                        || isIn(
                                                opcode(at),
                                                GOTO,
                                                GOTO,
                                                INVOKE_VIRTUAL,
                                                INVOKE_VIRTUAL,
                                                185,
                                                185,
                                                198,
                                                198));
    }

    /** JDI has no exception table. A handler stores a value, and nothing before leads to it. */
    boolean isAHandler(int at) {
        return at > 0 && slot(at, ASTORE, ASTORE_0) >= 0 && !goesOn(starts.lower(at));
    }

    /** The local that a load or a store of this kind names, or -1 for another instruction. */
    private int slot(int at, int general, int firstShort) {
        int opcode = opcode(at);
        if (opcode == general) return code.get(at + 1) & 0xff;
        if (opcode == WIDE && opcode(at + 1) == general) return constant(at + 1);
        return isIn(opcode, firstShort, firstShort + 3) ? opcode - firstShort : -1;
    }

    private boolean isAReturn(int at) {
        return isIn(opcode(at), 172, 177);
    }

    private boolean goesOn(int at) {
        return !isAReturn(at)
                && !isIn(
                        opcode(at), GOTO, GOTO, 169, LOOKUP_SWITCH, ATHROW, ATHROW, GOTO_W, GOTO_W);
    }

    private List<Integer> targets(int at) {
        int opcode = opcode(at), table = (at + 4) & ~3;
        if (isIn(opcode, 153, 168, 198, 199)) return List.of(at + code.getShort(at + 1));
        if (opcode == GOTO_W) return List.of(at + code.getInt(at + 1));
        if (opcode != TABLE_SWITCH && opcode != LOOKUP_SWITCH) return List.of();
        List<Integer> targets = new ArrayList<>(List.of(at + code.getInt(table)));
        int step = opcode == TABLE_SWITCH ? 4 : 8;
        for (int each = table + 12; each < at + length(at); each += step)
            targets.add(at + code.getInt(each));
        return targets;
    }

    private int length(int at) {
        int opcode = opcode(at), table = (at + 4) & ~3;
        if (opcode == TABLE_SWITCH)
            return table - at + 16 + 4 * (code.getInt(table + 8) - code.getInt(table + 4));
        if (opcode == LOOKUP_SWITCH) return table - at + 8 + 8 * code.getInt(table + 4);
        if (opcode == WIDE) return opcode(at + 1) == IINC ? 6 : 4;
        if (isIn(opcode, 16, 16, 18, 18, 21, 25, 54, 58, 169, 169, 188, 188)) return 2;
        if (isIn(opcode, 17, 20, IINC, IINC, 153, 168, 178, 184, 187, 189, 192, 193, 198, 199))
            return 3;
        if (opcode == 197) return 4;
        return isIn(opcode, 185, 186, 200, 201) ? 5 : 1;
    }

    private static boolean isIn(int opcode, int... ranges) {
        for (int i = 0; i < ranges.length; i += 2) {
            if (opcode >= ranges[i] && opcode <= ranges[i + 1]) return true;
        }
        return false;
    }
}
