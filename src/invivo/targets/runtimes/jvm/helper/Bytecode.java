import java.nio.ByteBuffer;
import java.util.*;

/** Where a method's instructions are. */
final class Bytecode {
    static final int INVOKE_DYNAMIC = 186;
    private static final int TABLE_SWITCH = 170, LOOKUP_SWITCH = 171, WIDE = 196, IINC = 132;
    private static final int FIRST_RETURN = 172, LAST_RETURN = 177;

    static List<Integer> returns(byte[] code) {
        List<Integer> found = new ArrayList<>();
        for (int at = 0; at < code.length; at += length(code, at)) {
            int opcode = code[at] & 0xff;
            if (opcode >= FIRST_RETURN && opcode <= LAST_RETURN) found.add(at);
        }
        return found;
    }

    /** As chapter 6 of the JVM specification has it. */
    private static int length(byte[] code, int at) {
        int opcode = code[at] & 0xff, table = (at + 4) & ~3;
        ByteBuffer words = ByteBuffer.wrap(code);
        if (opcode == TABLE_SWITCH)
            return table - at + 16 + 4 * (words.getInt(table + 8) - words.getInt(table + 4));
        if (opcode == LOOKUP_SWITCH) return table - at + 8 + 8 * words.getInt(table + 4);
        if (opcode == WIDE) return (code[at + 1] & 0xff) == IINC ? 6 : 4;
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
