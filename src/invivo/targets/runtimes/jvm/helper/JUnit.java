import com.sun.jdi.*;

import java.util.*;
import java.util.regex.*;
import java.util.stream.*;

/** What JUnit's own objects say about a test that has failed. */
final class JUnit {
    private static final int LONGEST_VALUE = 1 << 18, RUNNER_FRAMES = 4;
    private static final Pattern DESCRIPTION = Pattern.compile("(?s)(.*)\\(([^()]*)\\)");

    /** As `Class.method[case]`, for a thread that is making the test's result of `arguments`. */
    static Optional<String> testAt(ThreadReference thread, List<Value> arguments) {
        if (Mirrors.isA(arguments.get(0), "org.junit.runner.Description"))
            return Optional.of(described(textOf(arguments.get(0), "fDisplayName")));
        return Frames.range(thread, 0, RUNNER_FRAMES).stream()
                .filter(x -> x.location().declaringType().name().endsWith(".NodeTestTask"))
                .map(StackFrame::thisObject)
                .filter(Objects::nonNull)
                .findFirst()
                .map(task -> Mirrors.field(task, "testDescriptor"))
                .map(descriptor -> Mirrors.field(descriptor, "uniqueId"))
                .map(id -> Contents.of(Mirrors.field(id, "segments")))
                .map(JUnit::identified)
                .filter(name -> !name.isEmpty());
    }

    /** The outermost of the user's places that JUnit has called, if it has called any. */
    static Optional<Location> calledByIt(List<Location> places) {
        Location own = null, called = null;
        for (Location place : places) {
            if (!Mirrors.isLibrary(place)) own = place;
            else if (place.declaringType().name().startsWith("org.junit.")) called = own;
        }
        return Optional.ofNullable(called);
    }

    /** The expected and the actual value, which a message may abbreviate. Null if not known. */
    static List<String> comparedIn(ObjectReference error) {
        Stream<Value> values;
        if (Mirrors.isA(error, "org.junit.ComparisonFailure")
                || Mirrors.isA(error, "junit.framework.ComparisonFailure")) {
            values = Stream.of("fExpected", "fActual").map(x -> Mirrors.field(error, x));
        } else if (Mirrors.isA(error, "org.opentest4j.AssertionFailedError")) {
            values =
                    Stream.of("expected", "actual")
                            .map(x -> Mirrors.field(error, x))
                            .map(x -> x == null ? null : Mirrors.field(x, "stringRepresentation"));
        } else {
            return null;
        }
        List<String> texts =
                values.filter(Objects::nonNull)
                        .map(Mirrors::text)
                        .filter(text -> text.length() <= LONGEST_VALUE)
                        .distinct()
                        .collect(Collectors.toList());
        return texts.size() == 2 ? texts : null;
    }

    /** JUnit 4 writes `method[case](package.Class)`, or only the class. */
    private static String described(String text) {
        Matcher parts = DESCRIPTION.matcher(text);
        if (!parts.matches()) return Mirrors.shortName(text);
        return Mirrors.shortName(parts.group(2)) + "." + parts.group(1);
    }

    /** JUnit 5 has one segment for each class, method and case. */
    private static String identified(Contents segments) {
        StringBuilder name = new StringBuilder();
        for (Contents.Entry segment : segments.from(0).collect(Collectors.toList())) {
            String type = textOf(segment.value, "type"), value = textOf(segment.value, "value");
            if (type.matches("class|class-template")) {
                // What came before is a suite.
                name.setLength(0);
                name.append(Mirrors.shortName(value));
            } else if (type.matches("nested-class.*|method|test-template|test-factory")) {
                name.append('.').append(value.replaceFirst("\\(.*", ""));
            } else if (type.matches("test-template-invocation|dynamic-.*")) {
                name.append('[').append(value.replace("#", "")).append(']');
            }
        }
        return name.toString();
    }

    private static String textOf(Value owner, String field) {
        return Mirrors.text(Mirrors.field(owner, field));
    }
}
