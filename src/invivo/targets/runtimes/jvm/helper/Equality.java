import com.sun.jdi.*;

import java.util.*;

/** What `equals` would say, where that can be told without running it. */
final class Equality {
    private static final int DEEPEST = 8;

    /** Throws an `unsupported` error for a class with an `equals` of its own. */
    static boolean equal(Object first, Object second) {
        return equal(first, second, 0);
    }

    private static boolean equal(Object first, Object second, int depth) {
        if (first == null || second == null) return first == second;
        if (first.equals(second)) return true;
        Object left = Mirrors.plain(first);
        if (!(left instanceof ObjectReference)) return left.equals(Mirrors.plain(second));
        ObjectReference object = (ObjectReference) left;
        if (!(object.referenceType() instanceof ClassType)) return false;
        ClassType type = (ClassType) object.referenceType();
        Method equals = type.concreteMethodByName("equals", "(Ljava/lang/Object;)Z");
        if (equals.declaringType().name().matches("java\\.lang\\.(Object|Enum)")) return false;
        boolean isAlike = second instanceof ObjectReference && ((Value) second).type().equals(type);
        if (Spellings.isAValue(type))
            return isAlike && Spellings.of(object).equals(Spellings.of((ObjectReference) second));
        if (!isOfARecord(equals) || depth == DEEPEST) {
            String name = Mirrors.shortName(type.name());
            throw RequestError.needsCalls("only " + name + "'s own `equals` can tell");
        }
        if (!isAlike) return false;
        for (Field field : type.fields()) {
            if (field.isStatic()) continue;
            Value theirs = ((ObjectReference) second).getValue(field);
            if (!equal(object.getValue(field), theirs, depth + 1)) return false;
        }
        return true;
    }

    /** The method that javac writes for a record is one `invokedynamic`. */
    private static boolean isOfARecord(Method equals) {
        if (!Mirrors.lineage(equals.declaringType()).contains("java.lang.Record")) return false;
        byte[] code = equals.bytecodes();
        return code.length == 8 && (code[2] & 0xff) == Bytecode.INVOKE_DYNAMIC;
    }
}
