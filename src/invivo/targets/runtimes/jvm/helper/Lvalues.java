import com.sun.jdi.*;

import java.util.*;

/** The places that `set_value` has found, and a token for each of their values. */
final class Lvalues {
    private final VirtualMachine vm;
    private final Map<String, Place> places = new HashMap<>();
    private final Map<String, Value> values = new HashMap<>();

    Lvalues(VirtualMachine vm) {
        this.vm = vm;
    }

    String keep(Place place) {
        place.reader.get();
        String key = UUID.randomUUID().toString();
        places.put(key, place);
        return key;
    }

    String read(Object locator) {
        return token(find(locator).reader.get());
    }

    void write(Object locator, String token) {
        Place place = find(locator);
        try {
            place.writer.write(value(token));
        } catch (InvalidTypeException | ClassNotLoadedException mismatch) {
            throw wrong(place);
        }
    }

    Value value(String token) {
        return values.get(token);
    }

    String parse(Object locator, Object item) {
        Place place = find(locator);
        Object plain = Mirrors.plain(item);
        if (place.typeName.matches("boolean|byte|short|char|int|long|float|double"))
            return token(primitive(place, plain));
        if (item == null || item instanceof ObjectReference) return token((Value) item);
        if (plain instanceof String) return token(vm.mirrorOf((String) plain));
        String type = Mirrors.shortName(place.typeName);
        String what = "a new " + type + " could only be made by running code";
        throw new RequestError("unsupported", what, "Give null, or another variable");
    }

    private Value primitive(Place place, Object plain) {
        if (place.typeName.equals("boolean") != plain instanceof Boolean
                || plain == null
                || plain instanceof Mirror
                || plain instanceof String) throw wrong(place);
        Object converted = Operators.cast(place.typeName, plain);
        boolean isWhole = !(plain instanceof Boolean || Operators.isReal(converted));
        if (isWhole
                && (Operators.isReal(plain)
                        || Operators.binary("!=", converted, plain).equals(true)))
            throw wrong(place);
        return Mirrors.primitive(vm, converted);
    }

    /** Equal numbers and strings have the same token, and any other object its own. */
    private String token(Value value) {
        Object plain = Mirrors.plain(value);
        if (plain instanceof ObjectReference) plain = ((ObjectReference) plain).uniqueID();
        String token = value == null ? "null" : value.type().name() + " " + plain;
        // `undo` needs the old object, to which nothing else may refer.
        if (values.putIfAbsent(token, value) == null && value instanceof ObjectReference)
            ((ObjectReference) value).disableCollection();
        return token;
    }

    private Place find(Object locator) {
        Place place = places.get((String) Json.map(locator).get("cell"));
        if (place != null) return place;
        String what = "it was changed before this debugger attached";
        throw new RequestError("stale", what, "`set_value` can put it back");
    }

    private static RequestError wrong(Place place) {
        String what = "the value does not fit " + Mirrors.shortName(place.typeName);
        return new RequestError("bad_arguments", what, "Nothing was changed");
    }
}
