import com.sun.jdi.*;

import java.util.*;

/** Java's types, by their signatures: `I`, `[J`, `Ljava/util/List<Ljava/lang/Long;>;`. */
final class Types {
    static final String OBJECT = "Ljava/lang/Object;", STRING = "Ljava/lang/String;", NULL = "null";

    private static final String LETTERS = "ZBCSIJFD";
    private static final List<String> PRIMITIVES =
            List.of("boolean", "byte", "char", "short", "int", "long", "float", "double");
    private static final List<String> BOXES =
            List.of("Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double");

    /** The type of a mirror, or of what an expression has computed. */
    static String of(Object item) {
        if (item == null) return NULL;
        if (item instanceof Value) return ((Value) item).type().signature();
        return unboxed(named(item.getClass().getName()));
    }

    static String named(String name) {
        if (name.endsWith("[]")) return "[" + named(name.substring(0, name.length() - 2));
        int at = PRIMITIVES.indexOf(name);
        return at >= 0 ? LETTERS.substring(at, at + 1) : "L" + name.replace('.', '/') + ";";
    }

    static String name(String type) {
        if (type.equals(NULL)) return type;
        if (isPrimitive(type)) return PRIMITIVES.get(LETTERS.indexOf(type));
        if (type.startsWith("[")) return name(type.substring(1)) + "[]";
        return erased(type).replaceAll("^L|;$", "").replace('/', '.');
    }

    static String erased(String type) {
        return type.replaceFirst("<.*>", "").replace('.', '$');
    }

    static boolean isPrimitive(String type) {
        return type.length() == 1 && LETTERS.contains(type);
    }

    static boolean isNumeric(String type) {
        return isPrimitive(type) && !type.equals("Z");
    }

    static String boxed(String type) {
        return isPrimitive(type) ? "Ljava/lang/" + BOXES.get(LETTERS.indexOf(type)) + ";" : type;
    }

    static String unboxed(String type) {
        if (!type.startsWith("Ljava/lang/")) return type;
        int at = BOXES.indexOf(type.substring("Ljava/lang/".length(), type.length() - 1));
        return at < 0 ? type : LETTERS.substring(at, at + 1);
    }

    /** The type in which two numbers are added. */
    static String promoted(String left, String right) {
        for (String wide : List.of("D", "F", "J")) {
            if (left.equals(wide) || right.equals(wide)) return wide;
        }
        return "I";
    }

    /** What an array, a list or a map gives for a subscript. Null if its type does not say. */
    static String element(String type) {
        if (type.startsWith("[")) return known(type.substring(1));
        if (!type.startsWith("Ljava/") || !type.endsWith(">;")) return null;
        int start = type.indexOf('<') + 1, depth = 0;
        for (int at = start; at < type.length() - 3; at++) {
            char next = type.charAt(at);
            if (next == '<') depth++;
            else if (next == '>') depth--;
            else if (depth == 0 && (next == ';' || next == '*')) start = at + 1;
        }
        String last = type.substring(start, type.length() - 2);
        return last.matches("[-*].*") ? OBJECT : known(last.replaceFirst("^\\+", ""));
    }

    /** Null for a type variable, whose argument the JVM does not keep. */
    static String known(String type) {
        return type.matches("\\[*T.*") ? null : type;
    }

    static String declared(String generic, String plain) {
        return generic == null ? plain : known(generic);
    }

    /** Whether a value can be passed without boxing or unboxing. */
    static boolean isSubtype(VirtualMachine vm, String type, String of) {
        if (type.equals(of)) return true;
        if (isPrimitive(type) || isPrimitive(of)) {
            int from = "BSIJFD".indexOf(type.equals("C") ? "S" : type);
            return isNumeric(type) && isNumeric(of) && "BSIJFD".indexOf(of) > from;
        }
        if (type.equals(NULL) || of.equals(OBJECT)) return true;
        if (type.startsWith("[")) {
            return of.startsWith("[")
                    ? !isPrimitive(type.substring(1))
                            && isSubtype(vm, type.substring(1), of.substring(1))
                    : of.equals("Ljava/lang/Cloneable;") || of.equals("Ljava/io/Serializable;");
        }
        return vm.classesByName(name(type)).stream()
                .flatMap(x -> supertypes(x).stream())
                .anyMatch(x -> x.signature().equals(of));
    }

    /** The type itself, its superclasses from the nearest on, and then its interfaces. */
    static List<ReferenceType> supertypes(ReferenceType type) {
        List<ReferenceType> all = new ArrayList<>(List.of(type));
        if (type instanceof ClassType) {
            for (ClassType each = (ClassType) type; (each = each.superclass()) != null; )
                all.add(each);
            if (type.isPrepared()) all.addAll(((ClassType) type).allInterfaces());
        } else if (type instanceof InterfaceType && type.isPrepared()) {
            ((InterfaceType) type).superinterfaces().forEach(x -> all.addAll(supertypes(x)));
        }
        return all;
    }
}
