import com.sun.jdi.*;

import java.lang.reflect.Proxy;
import java.util.*;
import java.util.stream.*;

/** The variables of a frame by their names in the source: live, or as they were at one moment. */
final class Locals {
    final Location location;
    private final Map<String, Place> places = new LinkedHashMap<>();

    private Locals(Location location) {
        this.location = location;
    }

    /** They stay valid when the thread has run a call and come back to this frame. */
    static Locals of(StackFrame frame, int index) {
        Locals locals = new Locals(frame.location());
        Method method = frame.location().method();
        if (method.isNative()) return locals;
        if (!method.isStatic()) {
            ThreadReference thread = frame.thread();
            locals.places.put(
                    "this",
                    Place.computed(
                            method.declaringType().name(),
                            () -> Frames.range(thread, index, 1).get(0).thisObject()));
        }
        Map<String, LocalVariable> named = namedAt(frame.location());
        if (named == null) {
            List<Value> arguments = frame.getArgumentValues();
            for (int i = 0; i < arguments.size(); i++) {
                Value value = arguments.get(i);
                locals.places.put(
                        "arg" + i, Place.computed(method.argumentTypeNames().get(i), () -> value));
            }
        } else {
            named.forEach(
                    (name, x) ->
                            locals.places.put(
                                    name, Kotlin.unwrapped(Place.local(frame, index, x))));
        }
        return locals;
    }

    /** The values of all of them, with fewer requests than one for each. */
    static Map<String, Value> values(StackFrame frame) {
        Map<String, Value> found = new LinkedHashMap<>();
        Method method = frame.location().method();
        if (method.isNative()) return found;
        if (!method.isStatic()) found.put("this", frame.thisObject());
        Map<String, LocalVariable> named = namedAt(frame.location());
        if (named == null) {
            List<Value> arguments = frame.getArgumentValues();
            for (int i = 0; i < arguments.size(); i++) found.put("arg" + i, arguments.get(i));
        } else {
            Map<LocalVariable, Value> values = frame.getValues(new ArrayList<>(named.values()));
            named.forEach((name, x) -> found.put(name, Kotlin.unwrapped(values.get(x))));
        }
        return found;
    }

    /** Those in scope there, in the order of their declarations. Null without `javac -g`. */
    static Map<String, LocalVariable> namedAt(Location place) {
        List<LocalVariable> visible = visibleAt(place);
        if (visible == null) return null;
        if (Kotlin.isIn(place.declaringType())) return Kotlin.named(visible, place);
        Map<String, LocalVariable> named = new LinkedHashMap<>();
        visible.forEach(each -> named.put(each.name(), each));
        return named;
    }

    /** With those that the compiler has added. */
    static List<LocalVariable> visibleAt(Location place) {
        // JDI tells a variable's scope only for a frame, and asks that for nothing but its place.
        StackFrame standIn =
                (StackFrame)
                        Proxy.newProxyInstance(
                                Locals.class.getClassLoader(),
                                new Class<?>[] {StackFrame.class},
                                (self, asked, none) ->
                                        asked.getName().equals("location")
                                                ? place
                                                : place.virtualMachine());
        try {
            return place.method().variables().stream()
                    .filter(x -> x.isVisible(standIn))
                    .sorted()
                    .collect(Collectors.toList());
        } catch (AbsentInformationException nameless) {
            return null;
        }
    }

    /** Null if there is none of that name. */
    Place find(String name) {
        return places.get(name);
    }

    void add(String name, Place place) {
        places.put(name, place);
    }

    /** A copy of those with these names, and of `this`, that keeps the values they have now. */
    Locals frozen(Set<String> names) {
        Locals copy = new Locals(location);
        places.forEach(
                (name, place) -> {
                    if (!names.contains(name) && !name.equals("this")) return;
                    Value value = place.reader.get();
                    Place kept = Place.computed(place.typeName, () -> value);
                    kept.declaredType = place.declaredType;
                    copy.places.put(name, kept);
                });
        return copy;
    }

    List<ObjectReference> objects() {
        return places.values().stream()
                .map(x -> x.reader.get())
                .filter(x -> x instanceof ObjectReference)
                .map(x -> (ObjectReference) x)
                .collect(Collectors.toList());
    }
}
