import com.sun.jdi.*;

import java.math.*;
import java.nio.ByteBuffer;
import java.time.*;
import java.util.*;
import java.util.function.Function;

/** Objects that their users think of as one word or number, as `toString` would write them. */
final class Spellings {
    private static final String ATOMIC = "java.util.concurrent.atomic.";
    private static final int MOST_WORDS = 1024;

    /** Null for any other object. */
    static String of(ObjectReference object) {
        if (Mirrors.isA(object, "java.lang.Enum"))
            return Mirrors.shortName(enumClass(object)) + "." + text(object, "name");
        if (object instanceof ClassObjectReference)
            return ((ClassObjectReference) object).reflectedType().name() + ".class";
        Function<Value, Object> reader = readerOf(object.referenceType().name());
        return reader == null ? null : reader.apply(object).toString();
    }

    /** Whether two objects of this class are equal if they are spelt the same. */
    static boolean isAValue(ReferenceType type) {
        return type.name().matches("java\\.(math\\..*|time\\..*|util\\.UUID)")
                && readerOf(type.name()) != null;
    }

    /** A constant with a body has a class of its own. */
    static String enumClass(ObjectReference constant) {
        List<String> lineage = Mirrors.lineage(constant.referenceType());
        return lineage.get(lineage.indexOf("java.lang.Enum") - 1);
    }

    /** The sum of a LongAdder's `base` and its cells, or of the same in another class. */
    static long striped(Value counter, String base, String cells) {
        return number(counter, base)
                + Contents.elements(Mirrors.field(counter, cells), 0)
                        .filter(Objects::nonNull)
                        .mapToLong(x -> number(x, "value"))
                        .sum();
    }

    private static Function<Value, Object> readerOf(String className) {
        switch (className) {
            case "java.math.BigInteger":
                return Spellings::bigInteger;
            case "java.math.BigDecimal":
                return Spellings::bigDecimal;
            case ATOMIC + "AtomicInteger":
            case ATOMIC + "AtomicLong":
                return x -> number(x, "value");
            case ATOMIC + "AtomicBoolean":
                return x -> number(x, "value") != 0;
            case ATOMIC + "LongAdder":
                return x -> striped(x, "base", "cells");
            case "java.util.UUID":
                return x -> new UUID(number(x, "mostSigBits"), number(x, "leastSigBits"));
            case "java.util.OptionalInt":
            case "java.util.OptionalLong":
            case "java.util.OptionalDouble":
                return Spellings::optionalNumber;
            case "kotlin.Unit":
                return x -> "Unit";
            case "kotlin.ranges.IntRange":
            case "kotlin.ranges.LongRange":
                return x -> number(x, "first") + ".." + number(x, "last");
            default:
                return className.startsWith("java.time.") ? timeReader(className) : null;
        }
    }

    private static Function<Value, Object> timeReader(String className) {
        switch (className.substring("java.time.".length())) {
            case "Instant":
                return x -> Instant.ofEpochSecond(number(x, "seconds"), number(x, "nanos"));
            case "Duration":
                return x -> Duration.ofSeconds(number(x, "seconds"), number(x, "nanos"));
            case "Period":
                return x -> Period.of(small(x, "years"), small(x, "months"), small(x, "days"));
            case "YearMonth":
                return x -> YearMonth.of(small(x, "year"), small(x, "month"));
            case "LocalDate":
                return x -> LocalDate.of(small(x, "year"), small(x, "month"), small(x, "day"));
            case "LocalTime":
                return x ->
                        LocalTime.of(
                                small(x, "hour"),
                                small(x, "minute"),
                                small(x, "second"),
                                small(x, "nano"));
            case "LocalDateTime":
                return x -> part(x, "date") + "T" + part(x, "time");
            case "OffsetDateTime":
                return x -> part(x, "dateTime") + part(x, "offset");
            case "ZonedDateTime":
                return x -> {
                    String offset = part(x, "offset"), zone = part(x, "zone");
                    return part(x, "dateTime")
                            + offset
                            + (zone.equals(offset) ? "" : "[" + zone + "]");
                };
            case "ZoneOffset":
            case "ZoneRegion":
                return x -> text(x, "id");
            default:
                return null;
        }
    }

    private static String optionalNumber(Value optional) {
        boolean isPresent = Operators.truth(Mirrors.field(optional, "isPresent"));
        Object value = Mirrors.plain(Mirrors.field(optional, "value"));
        return Mirrors.shortName(optional.type().name())
                + (isPresent ? "(" + value + ")" : ".empty");
    }

    private static BigDecimal bigDecimal(Value number) {
        long compact = number(number, "intCompact");
        BigInteger digits =
                compact == Long.MIN_VALUE
                        ? bigInteger(Mirrors.field(number, "intVal"))
                        : BigInteger.valueOf(compact);
        return new BigDecimal(digits, small(number, "scale"));
    }

    private static BigInteger bigInteger(Value number) {
        ArrayReference words = (ArrayReference) Mirrors.field(number, "mag");
        if (words.length() > MOST_WORDS)
            throw RequestError.unsupported("it has more than " + 32 * MOST_WORDS + " bits");
        ByteBuffer magnitude = ByteBuffer.allocate(4 * words.length());
        Contents.elements(words, 0)
                .forEach(word -> magnitude.putInt(((IntegerValue) word).value()));
        return new BigInteger(small(number, "signum"), magnitude.array());
    }

    private static String part(Value owner, String field) {
        return of((ObjectReference) Mirrors.field(owner, field));
    }

    private static String text(Value owner, String field) {
        return Mirrors.text(Mirrors.field(owner, field));
    }

    private static long number(Value owner, String field) {
        return ((PrimitiveValue) Mirrors.field(owner, field)).longValue();
    }

    private static int small(Value owner, String field) {
        return Mirrors.intField(owner, field);
    }
}
