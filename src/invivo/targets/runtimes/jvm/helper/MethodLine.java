import com.sun.jdi.*;

import java.util.*;
import java.util.function.Predicate;
import java.util.stream.*;

/**
 * The code that one method has for one line. The line table can list a line several times: where a
 * statement of several lines comes back to it, and for each copy of a `finally`.
 */
final class MethodLine {
    /** A declaration and its annotations can be this far above a method's first statement. */
    private static final int HEADING_LINES = 2;

    private static final String LOCAL_CLASS = ".*\\$\\d[^.]*";

    final Method method;
    final int line;

    /** Whether the line is of an inline function that was copied into the method. */
    final boolean isACopy;

    /** The first index of each of the line's entries, and the index at which it ends. */
    private final NavigableMap<Integer, Integer> entries = new TreeMap<>();

    private final Bytecode code;

    private MethodLine(Method method, List<Location> own, List<Location> all) {
        this.method = method;
        line = own.get(0).lineNumber();
        isACopy = own.stream().allMatch(Lines::isInlined);
        TreeSet<Integer> starts = new TreeSet<>(Set.of(Integer.MAX_VALUE));
        all.forEach(each -> starts.add((int) each.codeIndex()));
        code = new Bytecode(method);
        for (Location each : own) {
            int start = (int) each.codeIndex(), end = starts.higher(start);
            // The jump over a `catch` or an `else` can have the line of what it skips.
            if (code.opcode(start) == Bytecode.GOTO && code.starts.subSet(start, end).size() > 1)
                start = code.starts.higher(start);
            entries.put(start, end);
        }
    }

    /** The method's first line of that file from `wanted` on, if the method spans `wanted`. */
    static Optional<MethodLine> atOrAfter(int wanted, Method method, Predicate<String> isTheFile) {
        List<Location> all = Lines.of(method);
        List<Location> own =
                all.stream()
                        .filter(x -> isTheFile.test(Lines.path(x)))
                        .collect(Collectors.toList());
        int line =
                own.stream()
                        .mapToInt(Location::lineNumber)
                        .filter(x -> x >= wanted)
                        .min()
                        .orElse(0);
        if (line == 0 || own.stream().allMatch(x -> x.lineNumber() > wanted + HEADING_LINES))
            return Optional.empty();
        own.removeIf(x -> x.lineNumber() != line);
        return Optional.of(new MethodLine(method, own, all));
    }

    /** How well these names are known at a place. A variable counts more than a field. */
    static int score(Location place, Set<String> names) {
        Map<String, LocalVariable> locals = names.isEmpty() ? null : Locals.namedAt(place);
        int score = 0;
        for (String name : names) {
            boolean hasThis = !place.method().isStatic();
            if (locals != null && locals.containsKey(name)
                    || hasThis
                            && (name.equals("this")
                                    || Names.captured(place.declaringType(), name) != null)) {
                score += 2;
            } else if (Names.enclosing(place.declaringType()).stream()
                    .map(x -> x.fieldByName(name))
                    .anyMatch(x -> x != null && (hasThis || x.isStatic()))) {
                score++;
            }
        }
        return score;
    }

    /**
     * Whether an earlier line can be taken to have no code. It could be in a class not yet loaded.
     */
    boolean canStandFor(int earlier) {
        // These have the initialisers of all fields, with any nested classes between them.
        if (method.isConstructor() || method.isStaticInitializer()) {
            if (line - earlier > HEADING_LINES) return false;
        }
        return !createsAnUnloadedClass(code.starts);
    }

    boolean createsAnUnloadedClass() {
        return createsAnUnloadedClass(
                entries.keySet().stream()
                        .flatMap(x -> instructions(x).stream())
                        .collect(Collectors.toList()));
    }

    /** 0 for a method that has a name in the source, and more for what is written inside one. */
    int depth() {
        if (isACopy) return 0;
        if (method.declaringType().name().matches(LOCAL_CLASS))
            return method.name().startsWith("<") ? 3 : isALambda() ? 2 : 1;
        return isALambda() ? 1 : 0;
    }

    /** For each way to come to the line, its first place that is best by `order`. */
    List<Location> passes(Comparator<Location> order) {
        List<Integer> own = new ArrayList<>(entries.keySet());
        own.removeIf(this::isTheCompilers);
        // `} catch (…) {` also has the code that closes the resources when nothing was thrown.
        if (own.stream().anyMatch(this::isACatch))
            own.removeIf(x -> code.onlyClose(instructions(x)));
        if (own.isEmpty()) own.addAll(entries.keySet());
        Set<Location> places = new LinkedHashSet<>();
        for (int start : withoutSequels(own)) {
            Set<Integer> reached = code.reachedFrom(start);
            List<Integer> indexes =
                    own.stream()
                            .filter(x -> x == start || reached.contains(x) && isOneCopy(start, x))
                            .flatMap(x -> instructions(x).stream())
                            .collect(Collectors.toList());
            Location best = indexes.stream().map(this::at).max(order).get();
            indexes.removeIf(x -> order.compare(at(x), best) < 0);
            withoutSequels(indexes).forEach(x -> places.add(at(x)));
        }
        return new ArrayList<>(places);
    }

    /** Leaves out those to which an earlier one leads. */
    private List<Integer> withoutSequels(List<Integer> indexes) {
        List<Integer> left = new ArrayList<>(indexes);
        for (int i = 0; i < left.size(); i++) {
            int first = left.get(i);
            Set<Integer> reached = code.reachedFrom(first);
            // Only the start of an entry can begin a pass, unless a name comes into scope later.
            int entry = entries.floorKey(first);
            left.removeIf(
                    x ->
                            x > first
                                    && (reached.contains(x) && isOneCopy(first, x)
                                            || entries.floorKey(x) == entry));
        }
        return left;
    }

    private boolean isOneCopy(int first, int second) {
        return !isACopy || Kotlin.areInOneCopy(at(first), at(second));
    }

    /** The jump over a `catch`, and the closing of a resource, have the line of other code. */
    private boolean isTheCompilers(int entry) {
        return instructions(entry).size() == 1 && code.opcode(entry) == Bytecode.GOTO
                || code.closesAResource(entry, entries.get(entry));
    }

    /** Unlike the handler of a `finally`, it gives the exception a name. */
    private boolean isACatch(int entry) {
        if (!code.isAHandler(entry)) return false;
        List<LocalVariable> before = Locals.visibleAt(at(entry));
        return before != null
                && !before.containsAll(Locals.visibleAt(at(code.starts.higher(entry))));
    }

    private boolean isALambda() {
        return method.name().matches("lambda\\$.*|.*\\$lambda[$-].*|\\$anonfun\\$.*");
    }

    private boolean createsAnUnloadedClass(Collection<Integer> indexes) {
        ConstantPool pool = new ConstantPool(method.declaringType());
        String outermost = method.declaringType().name().replaceFirst("\\$.*", "") + "$";
        return indexes.stream()
                .filter(
                        x ->
                                code.opcode(x) == Bytecode.NEW
                                        || code.opcode(x) == Bytecode.GET_STATIC
                                                && Kotlin.isIn(method.declaringType()))
                .map(x -> pool.className(code.constant(x)))
                .filter(x -> x.startsWith(outermost) && x.matches(LOCAL_CLASS))
                .anyMatch(
                        x ->
                                method.virtualMachine().classesByName(x).stream()
                                        .noneMatch(ReferenceType::isPrepared));
    }

    private SortedSet<Integer> instructions(int entry) {
        return code.starts.subSet(entry, entries.get(entry));
    }

    private Location at(int index) {
        return method.locationOfCodeIndex(index);
    }
}
