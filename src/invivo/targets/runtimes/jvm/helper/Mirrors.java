import com.sun.jdi.*;

import java.util.*;

/** Small readings of the target's objects, all from their fields. No method of theirs is called. */
final class Mirrors {
    /** The packages that are not the user's, as the server gives them. */
    static List<String> libraries = List.of();

    private static final Map<ReferenceType, Map<String, Field>> FIELDS = new HashMap<>();
    private static final Set<String> BOXES =
            Set.of("Boolean", "Byte", "Character", "Short", "Integer", "Long", "Float", "Double");

    static boolean isLibrary(ReferenceType type) {
        return isLibrary(type.name());
    }

    static boolean isLibrary(String className) {
        return libraries.stream().anyMatch(className::startsWith);
    }

    static boolean isLibrary(Location place) {
        return isLibrary(place.declaringType())
                || place.declaringType().name().contains("$$Lambda");
    }

    static boolean hasOwnCode(Method method) {
        return !method.isAbstract() && !method.isNative() && !method.isBridge();
    }

    /** The JDK's own field of that name, even if a subclass has another. */
    static Value field(Value owner, String name) {
        ObjectReference object = (ObjectReference) owner;
        Field found = fieldNamed(object.referenceType(), name);
        return found == null ? null : object.getValue(found);
    }

    static Field fieldNamed(ReferenceType type, String name) {
        Map<String, Field> fields = FIELDS.get(type);
        if (fields == null) {
            FIELDS.put(type, fields = new HashMap<>());
            for (Field each : type.allFields()) {
                if (!each.isStatic()) fields.put(each.name(), each);
            }
        }
        return fields.get(name);
    }

    /** The field that code sees through a variable of the `declared` type, or else any. */
    static Field fieldAs(ReferenceType type, String declared, String name) {
        for (ReferenceType each : Types.supertypes(type)) {
            Field field = isCalled(each.name(), declared) ? each.fieldByName(name) : null;
            if (field != null) return field;
        }
        return type.fieldByName(name);
    }

    /** Whether a class of the user's gives the object a method of that name. */
    static boolean overrides(Object item, String method) {
        return item instanceof ObjectReference
                && Types.supertypes(((ObjectReference) item).referenceType()).stream()
                        .filter(x -> x instanceof ClassType && !isLibrary(x))
                        .flatMap(x -> x.methods().stream())
                        .anyMatch(x -> x.name().equals(method));
    }

    /** A method of one of the classes that every JVM has loaded. */
    static Method method(VirtualMachine vm, String className, String name, String signature) {
        return vm.classesByName(className).get(0).methods().stream()
                .filter(x -> x.name().equals(name) && x.signature().equals(signature))
                .findFirst()
                .orElseThrow();
    }

    static int intField(Value owner, String name) {
        return ((PrimitiveValue) field(owner, name)).intValue();
    }

    static String text(Value string) {
        return string == null ? "" : ((StringReference) string).value();
    }

    static List<String> lineage(ReferenceType type) {
        List<String> names = new ArrayList<>(List.of(type.name()));
        while (type instanceof ClassType && (type = ((ClassType) type).superclass()) != null)
            names.add(type.name());
        return names;
    }

    static boolean isA(Object value, String className) {
        return value instanceof ObjectReference
                && lineage(((ObjectReference) value).referenceType()).contains(className);
    }

    static boolean isCalled(String className, String wanted) {
        return ("." + className.replace('$', '.')).endsWith("." + wanted.replace('$', '.'));
    }

    static String shortName(String className) {
        String name = className.replaceFirst("\\$\\$Lambda.*", "\\$\\$Lambda");
        return name.substring(name.lastIndexOf('.') + 1).replaceAll("\\$(?=[A-Z])(?<!\\$\\$)", ".");
    }

    /** A primitive, a box or a string as one of this JVM's own. Anything else stays as it is. */
    static Object plain(Object item) {
        if (item instanceof StringReference) return text((Value) item);
        if (item instanceof ObjectReference && isBox((ObjectReference) item))
            return plain(field((Value) item, "value"));
        if (item instanceof BooleanValue) return ((BooleanValue) item).value();
        if (item instanceof CharValue) return ((CharValue) item).value();
        if (item instanceof FloatValue) return ((FloatValue) item).value();
        if (item instanceof DoubleValue) return ((DoubleValue) item).value();
        if (item instanceof LongValue) return ((LongValue) item).value();
        if (item instanceof ShortValue) return ((ShortValue) item).value();
        if (item instanceof ByteValue) return ((ByteValue) item).value();
        return item instanceof IntegerValue ? (Object) ((IntegerValue) item).value() : item;
    }

    /** The reverse of `plain`, for a primitive. */
    static Value primitive(VirtualMachine vm, Object plain) {
        if (plain instanceof Boolean) return vm.mirrorOf((Boolean) plain);
        if (plain instanceof Character) return vm.mirrorOf((Character) plain);
        if (plain instanceof Float) return vm.mirrorOf((Float) plain);
        if (plain instanceof Double) return vm.mirrorOf((Double) plain);
        if (plain instanceof Long) return vm.mirrorOf((Long) plain);
        if (plain instanceof Short) return vm.mirrorOf((Short) plain);
        if (plain instanceof Byte) return vm.mirrorOf((Byte) plain);
        return vm.mirrorOf((Integer) plain);
    }

    static boolean isBox(ObjectReference object) {
        String name = object.referenceType().name();
        return name.startsWith("java.lang.")
                && BOXES.contains(name.substring("java.lang.".length()));
    }
}
