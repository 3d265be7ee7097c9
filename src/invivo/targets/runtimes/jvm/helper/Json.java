import java.util.*;

/** JSON as maps, lists, strings, longs, doubles and booleans. The JDK has no reader of its own. */
final class Json {
    private final String text;
    private int at;

    private Json(String text) {
        this.text = text;
    }

    static Map<String, Object> parse(String text) {
        return map(new Json(text).value());
    }

    /** Keys and values in turn. */
    static Map<String, Object> of(Object... pairs) {
        return with(new LinkedHashMap<>(), pairs);
    }

    static Map<String, Object> with(Map<String, Object> map, Object... pairs) {
        for (int i = 0; i < pairs.length; i += 2) map.put((String) pairs[i], pairs[i + 1]);
        return map;
    }

    @SuppressWarnings("unchecked")
    static Map<String, Object> map(Object value) {
        return (Map<String, Object>) value;
    }

    @SuppressWarnings("unchecked")
    static List<Map<String, Object>> maps(Object value) {
        return (List<Map<String, Object>>) value;
    }

    static int number(Object value) {
        return (int) Math.min((Long) value, Integer.MAX_VALUE / 2);
    }

    static StringBuilder write(Object value, StringBuilder out) {
        if (value instanceof Map) {
            String separator = "";
            out.append('{');
            for (Map.Entry<String, Object> entry : map(value).entrySet()) {
                write(entry.getValue(), write(entry.getKey(), out.append(separator)).append(':'));
                separator = ",";
            }
            return out.append('}');
        }
        if (value instanceof List) {
            String separator = "";
            out.append('[');
            for (Object item : (List<?>) value) {
                write(item, out.append(separator));
                separator = ",";
            }
            return out.append(']');
        }
        return value instanceof String ? quote((String) value, out) : out.append(value);
    }

    private static StringBuilder quote(String text, StringBuilder out) {
        out.append('"');
        for (int point : text.codePoints().toArray()) {
            // Half of a surrogate pair is no text to the reader, so it is spelt out.
            if (Character.getType(point) == Character.SURROGATE)
                out.append("\\\\u" + Integer.toHexString(point));
            else if (point >= ' ' && point < 127 && point != '"' && point != '\\')
                out.append((char) point);
            else
                for (char unit : Character.toChars(point))
                    out.append(String.format("\\u%04x", (int) unit));
        }
        return out.append('"');
    }

    private Object value() {
        char first = peek();
        if (first == '"') return string();
        if (first == '{' || first == '[') return container(first == '{');
        int start = at;
        while (at < text.length() && ",]} ".indexOf(text.charAt(at)) < 0) at++;
        String word = text.substring(start, at);
        if (word.equals("null")) return null;
        if (word.equals("true") || word.equals("false")) return Boolean.valueOf(word);
        if (word.matches("-?\\d+")) return new java.math.BigInteger(word).longValue();
        return Double.valueOf(word);
    }

    private Object container(boolean isMap) {
        Map<String, Object> map = new LinkedHashMap<>();
        List<Object> list = new ArrayList<>();
        for (at++; peek() != (isMap ? '}' : ']'); ) {
            if (isMap) map.put((String) value(), value());
            else list.add(value());
        }
        at++;
        return isMap ? map : list;
    }

    private String string() {
        StringBuilder out = new StringBuilder();
        for (at++; text.charAt(at) != '"'; at++) {
            char next = text.charAt(at);
            if (next != '\\') {
                out.append(next);
            } else if (text.charAt(++at) == 'u') {
                out.append((char) Integer.parseInt(text.substring(at + 1, at + 5), 16));
                at += 4;
            } else {
                out.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at))));
            }
        }
        at++;
        return out.toString();
    }

    /** Only the server writes here, so separators need no checking. */
    private char peek() {
        while (" ,:".indexOf(text.charAt(at)) >= 0) at++;
        return text.charAt(at);
    }
}
