package invivo.gdx;

import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;

/** Writes maps, lists and scalars. A supplier stands for something large that is rarely wanted. */
public final class Json {
    /** Keys and values in turn. A null value is left out. */
    public static Map<String, Object> of(Object... pairs) {
        Map<String, Object> map = new LinkedHashMap<>();
        for (int at = 0; at < pairs.length; at += 2)
            if (pairs[at + 1] != null) map.put((String) pairs[at], pairs[at + 1]);
        return map;
    }

    @SuppressWarnings("unchecked")
    public static Map<String, Object> map(Object value) {
        return value == null ? Map.of() : (Map<String, Object>) value;
    }

    @SuppressWarnings("unchecked")
    public static <T> List<T> list(Object value) {
        return value == null ? List.of() : (List<T>) value;
    }

    static String text(Object value) {
        return write(value, new StringBuilder()).toString();
    }

    private static StringBuilder write(Object value, StringBuilder out) {
        if (value instanceof Supplier) return write(((Supplier<?>) value).get(), out);
        if (value instanceof String) return quote((String) value, out);
        if (!(value instanceof Map || value instanceof List)) return out.append(value);
        boolean isMap = value instanceof Map;
        int start = out.append(isMap ? '{' : '[').length();
        for (Object each : isMap ? map(value).keySet() : list(value)) {
            write(each, out.length() > start ? out.append(',') : out);
            if (isMap) write(map(value).get(each), out.append(':'));
        }
        return out.append(isMap ? '}' : ']');
    }

    private static StringBuilder quote(String text, StringBuilder out) {
        out.append('"');
        for (char each : text.toCharArray()) {
            boolean isPlain = each >= ' ' && each != '"' && each != '\\';
            out.append(isPlain ? String.valueOf(each) : String.format("\\u%04x", (int) each));
        }
        return out.append('"');
    }
}
