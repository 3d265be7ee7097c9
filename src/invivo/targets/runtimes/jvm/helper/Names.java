import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** What a name means in a frame, or with no frame among the loaded classes. */
final class Names {
    private final VirtualMachine vm;
    private final StackFrame frame;
    private final int index;

    Names(VirtualMachine vm, StackFrame frame, int index) {
        this.vm = vm;
        this.frame = frame;
        this.index = index;
    }

    /** A `Place`, a class or a mirror. Null if it is none of these, and so perhaps a package. */
    Object find(String name) {
        Object found = frame == null ? null : inFrame(name);
        if (found == null) found = type(name);
        return found == null ? onlyStatic(name) : found;
    }

    /** The user's class, where a library has one of the same name. */
    ReferenceType type(String name) {
        List<ReferenceType> types =
                vm.allClasses().stream()
                        .filter(x -> Mirrors.isCalled(x.name(), name) && x.isPrepared())
                        .sorted(
                                Comparator.comparing((ReferenceType x) -> !x.name().equals(name))
                                        .thenComparing(Mirrors::isLibrary))
                        .collect(Collectors.toList());
        boolean isOpen =
                types.size() > 1
                        && !types.get(0).name().equals(name)
                        && !Mirrors.isLibrary(types.get(1));
        if (isOpen && !types.get(0).name().equals(types.get(1).name())) {
            String both = types.get(0).name() + " or " + types.get(1).name();
            throw RequestError.unreadable("`" + name + "` could be " + both);
        }
        return types.isEmpty() ? null : types.get(0);
    }

    RequestError unknown(String name) {
        String what = "no name `" + name + "`";
        if (frame == null) return RequestError.unknown(what + " among the loaded classes");
        if (!Frames.hasNames(frame.location().method()))
            return RequestError.unknown(what + ": " + Frames.WITHOUT_G);
        return RequestError.unknown(what + " among the loaded classes or in this frame");
    }

    private Object inFrame(String name) {
        if (name.equals("this")) return frame.thisObject();
        try {
            LocalVariable variable = frame.visibleVariableByName(name);
            if (variable != null) return Place.local(frame, index, variable);
        } catch (AbsentInformationException | NativeMethodException nameless) {
            List<Value> arguments =
                    name.matches("arg\\d{1,3}") ? frame.getArgumentValues() : List.of();
            for (int i = 0; i < arguments.size(); i++) {
                if (name.equals("arg" + i)) return Optional.ofNullable(arguments.get(i));
            }
        }
        for (ObjectReference self = frame.thisObject(); self != null; self = outer(self)) {
            for (String each : List.of(name, "val$" + name)) {
                Field field = self.referenceType().fieldByName(each);
                if (field != null) return Place.field(self, field);
            }
        }
        for (String owner = frame.location().declaringType().name();
                !owner.isEmpty();
                owner = owner.substring(0, Math.max(owner.lastIndexOf('$'), 0))) {
            for (ReferenceType type : vm.classesByName(owner)) {
                Field field = type.isPrepared() ? type.fieldByName(name) : null;
                if (field != null && field.isStatic()) return Place.field(null, field);
            }
        }
        return null;
    }

    private static ObjectReference outer(ObjectReference self) {
        return self.referenceType().fields().stream()
                .filter(x -> x.name().startsWith("this$"))
                .findFirst()
                .map(x -> (ObjectReference) self.getValue(x))
                .orElse(null);
    }

    private Place onlyStatic(String name) {
        List<Field> fields =
                vm.allClasses().stream()
                        .filter(x -> x instanceof ClassType && !Mirrors.isLibrary(x))
                        .filter(ReferenceType::isPrepared)
                        .flatMap(x -> x.fields().stream())
                        .filter(x -> x.isStatic() && x.name().equals(name))
                        .limit(2)
                        .collect(Collectors.toList());
        if (fields.size() > 1)
            throw RequestError.unreadable(
                    "`" + name + "` could be " + fields.get(0) + " or " + fields.get(1));
        return fields.isEmpty() ? null : Place.field(null, fields.get(0));
    }
}
