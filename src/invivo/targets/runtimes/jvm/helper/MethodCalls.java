import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** The calls of one expression: it finds each method, and converts the arguments for it. */
final class MethodCalls {
    private final VirtualMachine vm;
    private final Names names;
    private final Invocation invocation;

    MethodCalls(VirtualMachine vm, Names names, Invocation invocation) {
        this.vm = vm;
        this.names = names;
        this.invocation = invocation;
    }

    /**
     * `receiver` is a value, a class, or null for a bare name. `receiverType` and `declared` are
     * the types that javac sees for it and for the arguments, each null if it is not known.
     */
    Object call(
            Object receiver,
            String receiverType,
            String name,
            List<Object> arguments,
            List<String> declared) {
        List<String> actual = arguments.stream().map(Types::of).collect(Collectors.toList());
        List<String> types = new ArrayList<>(actual);
        for (int i = 0; i < types.size(); i++) {
            if (declared.get(i) != null) types.set(i, declared.get(i));
        }
        if (receiver != null && !(receiver instanceof ReferenceType))
            receiver = passed(receiver, Types.OBJECT);
        Set<String> seenAs =
                receiver == null
                        ? names.enclosingTypes().stream()
                                .map(Type::signature)
                                .collect(Collectors.toSet())
                        : receiverType == null ? Set.of() : Set.of(Types.erased(receiverType));
        for (Object owner : receiver == null ? ownersOf(name) : List.of(receiver)) {
            ObjectReference object =
                    owner instanceof ObjectReference ? (ObjectReference) owner : null;
            ReferenceType type = object == null ? (ReferenceType) owner : object.referenceType();
            Overloads all = new Overloads(vm, type, name);
            if (all.methods.isEmpty()) continue;
            ReferenceType seen =
                    Types.supertypes(type).stream()
                            .filter(x -> object != null && seenAs.contains(x.signature()))
                            .findFirst()
                            .orElse(type);
            // What javac would refuse without a cast goes by what the objects really are.
            for (List<String> given : List.of(types, actual)) {
                for (Overloads overloads : List.of(new Overloads(vm, seen, name), all)) {
                    Method method = overloads.chosenFor(given);
                    if (method != null)
                        return invoke(
                                object,
                                method,
                                passed(method, arguments, overloads.needsAnArray(method, given)));
                }
            }
            String given = Overloads.inBrackets(actual.stream().map(Types::name));
            throw RequestError.unreadable(
                    "no `"
                            + name
                            + "` takes "
                            + given
                            + "; there is "
                            + Overloads.listed(all.methods));
        }
        if (receiver == null)
            throw RequestError.unreadable("no method `" + name + "` in this frame's classes");
        Type type = receiver instanceof Value ? ((Value) receiver).type() : (Type) receiver;
        throw RequestError.unreadable(
                Mirrors.shortName(type.name()) + " has no method `" + name + "`");
    }

    /** A class that the program has not used yet, as the frame's class would find it. Else null. */
    ReferenceType load(String name) {
        if (!name.matches("([a-z]\\w*\\.)*[A-Z].*")) return null;
        ReferenceType own = names.locals.location.declaringType();
        String binary = name.replaceAll("(?<=\\b[A-Z]\\w{0,200})\\.", "\\$");
        String outermost = own.name().replaceFirst("\\$.*", "");
        String inPackage = outermost.substring(0, outermost.lastIndexOf('.') + 1);
        for (String prefix : List.of(outermost + "$", inPackage, "", "java.lang.", "java.util.")) {
            ReferenceType type = forName(prefix + binary, true, own.classLoader());
            if (type != null) return type;
        }
        return null;
    }

    private List<Object> ownersOf(String name) {
        List<Object> owners = new ArrayList<>(names.enclosingObjects());
        owners.addAll(names.enclosingTypes());
        if (names.isKotlin()) {
            // A top-level function of another file.
            vm.allClasses().stream()
                    .filter(x -> x.name().endsWith("Kt") && !Mirrors.isLibrary(x) && x.isPrepared())
                    .forEach(owners::add);
        }
        return owners;
    }

    private Value invoke(ObjectReference object, Method method, List<Value> arguments) {
        if (object == null && !method.isStatic())
            throw RequestError.unreadable("`" + method.name() + "` is not static");
        ReferenceType owner = method.declaringType();
        if (method.isStatic() && !owner.isInitialized())
            forName(owner.name(), true, owner.classLoader());
        // JDI checks an argument against its parameter's class, which the loader may not know yet.
        for (int i = 0; i < arguments.size(); i++) {
            if (arguments.get(i) instanceof ObjectReference && owner.classLoader() != null)
                parameterType(method, Overloads.parameters(method, -1).get(i));
        }
        return invocation.invoke(object, method, arguments);
    }

    private ReferenceType parameterType(Method method, String type) {
        ClassLoaderReference loader = method.declaringType().classLoader();
        String name = type.startsWith("[") ? type.replace('/', '.') : Types.name(type);
        return forName(name, false, loader);
    }

    private ReferenceType forName(String name, boolean initializes, ClassLoaderReference loader) {
        String signature = "(Ljava/lang/String;ZLjava/lang/ClassLoader;)Ljava/lang/Class;";
        Method forName = Mirrors.method(vm, "java.lang.Class", "forName", signature);
        try {
            List<Value> arguments =
                    Arrays.asList(passed(name, Types.STRING), vm.mirrorOf(initializes), loader);
            return ((ClassObjectReference) invocation.invoke(null, forName, arguments))
                    .reflectedType();
        } catch (RequestError error) {
            if (Mirrors.isA(error.thrown, "java.lang.ClassNotFoundException")) return null;
            throw error;
        }
    }

    private List<Value> passed(Method method, List<Object> arguments, boolean needsAnArray) {
        List<String> parameters =
                Overloads.parameters(method, needsAnArray ? arguments.size() : -1);
        List<Value> values = new ArrayList<>();
        for (Object each : arguments) values.add(passed(each, parameters.get(values.size())));
        if (!needsAnArray) return values;
        int fixed = method.argumentTypeNames().size() - 1;
        ArrayType type =
                (ArrayType) parameterType(method, Overloads.parameters(method, -1).get(fixed));
        ArrayReference rest = invocation.kept(type.newInstance(values.size() - fixed));
        try {
            if (rest.length() > 0) rest.setValues(values.subList(fixed, values.size()));
        } catch (InvalidTypeException | ClassNotLoadedException mismatch) {
            throw RequestError.unreadable("the last arguments do not fit " + type.name());
        }
        values.subList(fixed, values.size()).clear();
        values.add(rest);
        return values;
    }

    private Value passed(Object item, String parameter) {
        if (Types.isPrimitive(parameter))
            return Mirrors.primitive(vm, Operators.cast(Types.name(parameter), item));
        if (item == null || item instanceof ObjectReference) return (Value) item;
        if (item instanceof ReferenceType) return ((ReferenceType) item).classObject();
        if (item instanceof String) return invocation.kept(vm.mirrorOf((String) item));
        String type = Types.of(item), box = Types.boxed(type);
        if (!Types.isPrimitive(type)) throw RequestError.unreadable("a void method has no result");
        Method valueOf = Mirrors.method(vm, Types.name(box), "valueOf", "(" + type + ")" + box);
        return invoke(null, valueOf, List.of(Mirrors.primitive(vm, Mirrors.plain(item))));
    }
}
