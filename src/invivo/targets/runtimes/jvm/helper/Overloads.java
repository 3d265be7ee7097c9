import com.sun.jdi.*;

import java.util.*;
import java.util.stream.*;

/** A class's methods of one name, and the one that javac would call. */
final class Overloads {
    private final VirtualMachine vm;
    final List<Method> methods;

    Overloads(VirtualMachine vm, ReferenceType owner, String name) {
        this.vm = vm;
        Map<List<String>, Method> byParameters = new LinkedHashMap<>();
        List<ReferenceType> types = new ArrayList<>(Types.supertypes(owner));
        if (owner instanceof InterfaceType) types.addAll(vm.classesByName("java.lang.Object"));
        for (ReferenceType type : types) {
            for (Method method : type.methods()) {
                // Another class's helpers must not win over the method that the caller can see.
                boolean isHidden =
                        Mirrors.isLibrary(type) && !method.isPublic() && !method.isProtected()
                                || method.isStatic()
                                        && type instanceof InterfaceType
                                        && type != owner;
                if (Kotlin.isCalled(method, name) && !method.isBridge() && !isHidden)
                    byParameters.putIfAbsent(method.argumentTypeNames(), method);
            }
        }
        methods = new ArrayList<>(byParameters.values());
    }

    /** In three phases: as the arguments are, with boxing, and with a variable arity. */
    Method chosenFor(List<String> arguments) {
        for (int phase = 1; phase <= 3; phase++) {
            Map<Method, List<String>> fitting = new LinkedHashMap<>();
            for (Method method : methods) {
                List<String> parameters = parameters(method, phase == 3 ? arguments.size() : -1);
                if (fit(arguments, parameters, phase > 1)) fitting.put(method, parameters);
            }
            for (Method method : fitting.keySet()) {
                if (fitting.values().stream().allMatch(x -> fit(fitting.get(method), x, false)))
                    return method;
            }
            if (!fitting.isEmpty())
                throw RequestError.unreadable(
                        "it could be " + listed(fitting.keySet()) + "; add a cast");
        }
        return null;
    }

    /** Whether the last arguments must be put into an array. */
    boolean needsAnArray(Method method, List<String> arguments) {
        return !fit(arguments, parameters(method, -1), true);
    }

    static String listed(Collection<Method> methods) {
        return methods.stream()
                .limit(6)
                .map(x -> x.name() + inBrackets(x.argumentTypeNames().stream()))
                .collect(Collectors.joining(" or "));
    }

    static String inBrackets(Stream<String> typeNames) {
        return typeNames.map(Mirrors::shortName).collect(Collectors.joining(", ", "(", ")"));
    }

    /** With an `arity` that is not negative, a last `T...` is repeated up to that. */
    static List<String> parameters(Method method, int arity) {
        List<String> types =
                method.argumentTypeNames().stream().map(Types::named).collect(Collectors.toList());
        if (arity >= 0 && method.isVarArgs()) {
            String element = types.remove(types.size() - 1).substring(1);
            while (types.size() < arity) types.add(element);
        }
        return types;
    }

    private boolean fit(List<String> arguments, List<String> parameters, boolean mayBox) {
        if (arguments.size() != parameters.size()) return false;
        for (int i = 0; i < arguments.size(); i++) {
            String given = Types.erased(arguments.get(i)), wanted = parameters.get(i);
            if (mayBox)
                given = Types.isPrimitive(wanted) ? Types.unboxed(given) : Types.boxed(given);
            if (!Types.isSubtype(vm, given, wanted)) return false;
        }
        return true;
    }
}
