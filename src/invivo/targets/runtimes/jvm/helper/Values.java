import com.sun.jdi.*;

import java.nio.charset.*;
import java.util.*;
import java.util.function.Supplier;
import java.util.stream.*;

/** One value of the target as invivo's value, within limits. */
final class Values {
    private static final String HOLDERS =
            "java\\.util\\.(Optional|concurrent\\.atomic\\.AtomicReference)";

    /** A library's objects whose fields are what their users want to see. */
    private static final String TRANSPARENT =
            "java\\.(time\\..*|util\\.(Date|.*Entry|KeyValueHolder)|io\\.File)|kotlin\\.(Pair|Triple|Result.*)";

    /** How many values have been read so far, as a measure of work. */
    static long rendered;

    private final Map<String, Object> limits;
    private final Set<Object> open = new HashSet<>();
    private int room;

    private Values(Map<String, Object> limits) {
        this.limits = limits;
        room = Math.max(limit("nodes"), limit("items"));
    }

    /** `item` is a mirror, or what an expression has computed. */
    static Map<String, Object> render(String name, Object item, Map<String, Object> limits) {
        return new Values(limits).value(name, item, 0);
    }

    private int limit(String name) {
        return Json.number(limits.get(name));
    }

    private Map<String, Object> value(String name, Object item, int level) {
        Map<String, Object> value = Json.of("name", name);
        rendered++;
        try {
            boolean hasType =
                    item != null && !(item instanceof ReferenceType || item instanceof VoidValue);
            String type =
                    hasType
                            ? Mirrors.shortName(
                                    item instanceof Value
                                            ? ((Value) item).type().name()
                                            : Types.name(Types.of(item)))
                            : "";
            value.put("type", type);
            if (item instanceof ObjectReference && !open.add(item))
                return Json.with(value, "text", "<the " + type + " above>");
            try {
                value.putAll(content(item, type, level));
            } finally {
                open.remove(item);
            }
        } catch (RequestError error) {
            value.putAll(error.asValue());
        } catch (ObjectCollectedException gone) {
            Json.with(value, "status", "unreadable", "note", "it has been collected");
        } catch (NullPointerException
                | ClassCastException
                | IndexOutOfBoundsException
                | java.time.DateTimeException
                | ArithmeticException torn) {
            Json.with(
                    value,
                    "status",
                    "unreadable",
                    "note",
                    "it is half made, or changed while it was read");
        }
        return value;
    }

    private Map<String, Object> content(Object item, String type, int level) {
        if (item == null) return Json.of("kind", "null", "text", "null");
        if (item instanceof VoidValue) return Json.of("text", "void");
        if (item instanceof ReferenceType) return statics((ReferenceType) item, level);
        if (item instanceof StringReference || Mirrors.isA(item, "java.lang.AbstractStringBuilder"))
            return text((Value) item, level);
        Object plain = Mirrors.plain(item);
        if (plain instanceof String)
            return Json.of("kind", "text", "text", plain, "total", ((String) plain).length());
        if (plain instanceof Character)
            return Json.of("kind", "character", "text", quoted((Character) plain));
        if (!(plain instanceof ObjectReference)) return Json.of("text", plain.toString());
        ObjectReference object = (ObjectReference) plain;
        String spelling = Spellings.of(object);
        if (spelling != null) return Json.of("text", spelling);
        if (object.referenceType().name().matches(HOLDERS)) return held(object, type, level);
        if (Mirrors.isA(object, "java.lang.Throwable")) return error(object, type, level);
        if (type.equals("byte[]")) return bytes((ArrayReference) object, level);
        Contents contents = Contents.of(object);
        return contents == null ? record(object, type, level) : container(contents, type, level);
    }

    private static String quoted(char character) {
        if (Character.isSurrogate(character)) return String.format("'\\u%04x'", (int) character);
        return "'"
                + (character < ' ' ? String.format("\\x%02x", (int) character) : character)
                + "'";
    }

    /** As `Optional("yes")`. The holder does not count as a level. */
    private Map<String, Object> held(ObjectReference holder, String type, int level) {
        Value content = Mirrors.field(holder, "value");
        if (content == null && type.equals("Optional")) return Json.of("text", "Optional.empty");
        // Holders can hold each other without end.
        int below = open.size() > limit("depth") + 2 ? Math.max(level + 1, limit("depth")) : level;
        if (level > limit("depth")) return part("record", type, 0, 0, 1);
        return Json.with(
                part("record", type, 0, 1, 1), "children", List.of(value("0", content, below)));
    }

    /** Its message, the fields of the user's own classes, and its cause. */
    private Map<String, Object> error(ObjectReference error, String type, int level) {
        Map<String, Supplier<Value>> parts = new LinkedHashMap<>();
        Value message = Mirrors.field(error, "detailMessage"), cause = Throwables.cause(error);
        if (message != null) parts.put("message", () -> message);
        for (Field field : error.referenceType().allFields()) {
            if (!field.isStatic()
                    && !field.isSynthetic()
                    && !Mirrors.isLibrary(field.declaringType()))
                parts.put(field.name(), () -> error.getValue(field));
        }
        if (cause != null) parts.put("cause", () -> cause);
        if (parts.isEmpty()) return Json.of("text", type);
        int start = textStart(parts.size(), level), count = childCount(parts.size(), level);
        List<Object> children =
                parts.entrySet().stream()
                        .skip(start)
                        .limit(count)
                        .map(x -> value(x.getKey(), x.getValue().get(), level + 1))
                        .collect(Collectors.toList());
        return Json.with(part("record", type, start, count, parts.size()), "children", children);
    }

    /** From the bytes behind it, so that a string of megabytes is not fetched whole. */
    private Map<String, Object> text(Value string, int level) {
        ArrayReference array = (ArrayReference) Mirrors.field(string, "value");
        int width = 1 << Mirrors.intField(string, "coder");
        int total =
                string instanceof StringReference
                        ? array.length() / width
                        : Mirrors.intField(string, "count");
        int start = textStart(total, level), count = textCount(total, level);
        byte[] bytes = read(array, start * width, count * width);
        Charset charset = width == 1 ? StandardCharsets.ISO_8859_1 : StandardCharsets.UTF_16LE;
        return part("text", new String(bytes, charset), start, count, total);
    }

    private Map<String, Object> bytes(ArrayReference array, int level) {
        int total = array.length(),
                start = textStart(total, level),
                count = textCount(total, level);
        StringBuilder out = new StringBuilder();
        for (byte each : read(array, start, count)) {
            boolean isPlain = each >= ' ' && each < 127 && each != '"' && each != '\\';
            out.append(isPlain ? String.valueOf((char) each) : String.format("\\x%02x", each));
        }
        return part("bytes", out.toString(), start, count, total);
    }

    private int textStart(int total, int level) {
        return level == 0 ? Math.min(limit("offset"), total) : 0;
    }

    private int textCount(int total, int level) {
        return Math.min(
                limit(level == 0 ? "text" : "nested_text"), total - textStart(total, level));
    }

    private static byte[] read(ArrayReference array, int start, int count) {
        List<Value> values = count == 0 ? List.of() : array.getValues(start, count);
        byte[] bytes = new byte[count];
        for (int i = 0; i < count; i++) bytes[i] = ((ByteValue) values.get(i)).value();
        return bytes;
    }

    private static Map<String, Object> part(
            String kind, String text, int start, int count, int total) {
        return Json.of(
                "kind", kind,
                "text", text,
                "total", total,
                "offset", start,
                "next_offset", start + count < total ? start + count : null);
    }

    private int childCount(int total, int level) {
        if (level >= limit("depth")) return 0;
        int most = level == 0 ? limit("items") : Math.min(limit("nested_items"), room);
        int count = Math.max(Math.min(most, total - textStart(total, level)), 0);
        room -= count;
        return count;
    }

    private Map<String, Object> container(Contents contents, String type, int level) {
        int start = textStart(contents.size, level), count = childCount(contents.size, level);
        List<Object> children = new ArrayList<>();
        for (Contents.Entry entry :
                contents.from(start).limit(count).collect(Collectors.toList())) {
            Map<String, Object> child =
                    value("[" + (start + children.size()) + "]", entry.value, level + 1);
            if (contents.isMap) child.put("key", value("", entry.key, level + 1));
            children.add(child);
        }
        String label =
                type.replaceFirst("^(ImmutableCollections|Collections|Arrays)\\.", "")
                        .replaceFirst("^(List|Set|Map)(N|1|12)$", "$1")
                        .replaceFirst("^(Regular|Jumbo)(?=EnumSet)", "");
        boolean isEvident = type.endsWith("[]") && count == contents.size && count < 10;
        String kind = contents.isMap ? "map" : "sequence";
        Map<String, Object> whole =
                part(kind, isEvident ? "" : label, start, children.size(), contents.size);
        return Json.with(whole, "children", children);
    }

    private Map<String, Object> record(ObjectReference object, String type, int level) {
        ReferenceType own = object.referenceType();
        // The insides of another library object are shown only when it is asked for itself.
        boolean showsAll =
                own.name().matches(TRANSPARENT)
                        || level == 0 && Mirrors.isLibrary(own) && limit("items") > 20;
        List<Field> fields =
                own.allFields().stream()
                        .filter(x -> !x.isStatic() && !x.name().startsWith("this$"))
                        .filter(x -> showsAll || !Mirrors.isLibrary(x.declaringType()))
                        .collect(Collectors.toList());
        return fields(fields, object::getValues, type, level);
    }

    private Map<String, Object> statics(ReferenceType type, int level) {
        List<Field> fields =
                type.fields().stream()
                        .filter(x -> x.isStatic() && !x.isSynthetic())
                        .collect(Collectors.toList());
        return fields(fields, type::getValues, "class " + Mirrors.shortName(type.name()), level);
    }

    private Map<String, Object> fields(
            List<Field> fields,
            java.util.function.Function<List<Field>, Map<Field, Value>> read,
            String label,
            int level) {
        if (fields.isEmpty()) return Json.of("text", "<" + label + ">");
        int start = textStart(fields.size(), level), count = childCount(fields.size(), level);
        List<Field> chosen = fields.subList(start, start + count);
        Map<Field, Value> values = count == 0 ? Map.of() : read.apply(chosen);
        List<Object> children =
                chosen.stream()
                        .map(x -> value(x.name(), Kotlin.unwrapped(values.get(x)), level + 1))
                        .collect(Collectors.toList());
        return Json.with(part("record", label, start, count, fields.size()), "children", children);
    }
}
