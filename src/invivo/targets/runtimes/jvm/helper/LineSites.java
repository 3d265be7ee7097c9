import com.sun.jdi.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.stream.*;

/**
 * The places of a `file:line`. A line can have code in several methods, as one with a lambda has.
 * The probe goes where its expressions find their names, and otherwise into the outer method.
 */
final class LineSites implements Sites {
    private final String name;
    private final int line;

    /** Where the files of that name belong by their `package`. Empty if there are none here. */
    private final List<?> paths;

    private final Set<String> whenNames, showNames;
    private final List<MethodLine> found = new ArrayList<>();
    private String whyNone;

    LineSites(Map<String, Object> probe) {
        Map<String, Object> where = Json.map(probe.get("line"));
        name = (String) where.get("name");
        line = Json.number(where.get("line"));
        paths = (List<?>) where.get("paths");
        whenNames =
                Stream.of("when", "changes")
                        .flatMap(x -> Evaluator.namesIn(Json.map(probe.get(x))))
                        .collect(Collectors.toSet());
        showNames =
                Json.maps(probe.get("show")).stream()
                        .flatMap(Evaluator::namesIn)
                        .collect(Collectors.toSet());
        whyNone = "no class of " + fileName() + " has been loaded";
    }

    @Override
    public List<ClassPrepareRequest> classRequests(EventRequestManager manager) {
        ClassPrepareRequest request = manager.createClassPrepareRequest();
        if (!name.matches("(java|jdk|sun)/.*"))
            List.of("java.*", "jdk.*", "sun.*", "com.sun.*")
                    .forEach(request::addClassExclusionFilter);
        return List.of(request);
    }

    @Override
    public boolean mayBeIn(ReferenceType type) {
        return !Mirrors.isLibrary(type)
                || isNamedAfterTheFile(type)
                || paths.contains(Lines.path(type.name().replace('.', '/'), fileName()));
    }

    @Override
    public boolean add(ReferenceType type) {
        try {
            List<String> mapped = type.sourcePaths(null), names = type.sourceNames(null);
            if (IntStream.range(0, names.size())
                    .noneMatch(i -> isTheFile(Lines.path(mapped.get(i), names.get(i)))))
                return false;
            whyNone =
                    "no class of " + fileName() + " with code at line " + line + " has been loaded";
            for (Method method : type.methods()) {
                if (Mirrors.hasOwnCode(method))
                    MethodLine.atOrAfter(line, method, this::isTheFile).ifPresent(found::add);
            }
            // This throws for a class that has the name of its file, but no lines.
            type.allLineLocations();
            return true;
        } catch (AbsentInformationException absent) {
            if (isNamedAfterTheFile(type) && !type.name().contains("$"))
                whyNone = type.name() + " was compiled without line numbers; use javac -g";
            return false;
        }
    }

    /**
     * A line with no code binds to the next in its method, until a class with a nearer one loads.
     */
    @Override
    public Collection<Location> chosen() {
        List<MethodLine> possible =
                found.stream()
                        .filter(x -> x.line == line || x.canStandFor(line))
                        .collect(Collectors.toList());
        int nearest = possible.stream().mapToInt(x -> x.line).min().orElse(0);
        possible.removeIf(x -> x.line > nearest);
        // Each copy of an inline function is that function, whatever it was copied into.
        return possible.stream()
                .collect(Collectors.partitioningBy(x -> x.isACopy))
                .values()
                .stream()
                .flatMap(x -> best(x).stream())
                .collect(Collectors.toList());
    }

    @Override
    public String whyNone() {
        return whyNone;
    }

    @Override
    public boolean awaitsAClass(Location place) {
        return found.stream()
                .anyMatch(x -> x.method.equals(place.method()) && x.createsAnUnloadedClass());
    }

    private List<Location> best(List<MethodLine> candidates) {
        Comparator<Location> byWhen = Comparator.comparing(x -> MethodLine.score(x, whenNames));
        Comparator<Location> byNames = byWhen.thenComparing(x -> MethodLine.score(x, showNames));
        Map<Location, Integer> depths = new LinkedHashMap<>();
        for (MethodLine each : candidates)
            each.passes(byNames).forEach(x -> depths.put(x, each.depth()));
        Comparator<Location> order = byNames.thenComparing(x -> -depths.get(x));
        List<Location> left = new ArrayList<>(depths.keySet()), chosen = new ArrayList<>();
        Set<String> missing = new HashSet<>(showNames);
        while (!left.isEmpty()) {
            Location best = Collections.max(left, order);
            // All the passes of a method belong together, as the copies of a `finally` do.
            Set<Method> methods =
                    left.stream()
                            .filter(x -> order.compare(x, best) == 0)
                            .map(Location::method)
                            .collect(Collectors.toSet());
            left.stream().filter(x -> methods.contains(x.method())).forEach(chosen::add);
            missing.removeIf(x -> MethodLine.score(best, Set.of(x)) > 0);
            left.removeIf(
                    x ->
                            methods.contains(x.method())
                                    || byWhen.compare(x, best) < 0
                                    || MethodLine.score(x, missing) == 0);
        }
        return chosen;
    }

    private boolean isTheFile(String path) {
        return paths.contains(path)
                || ("/" + path).endsWith("/" + name)
                || paths.isEmpty() && name.endsWith("/" + path);
    }

    private boolean isNamedAfterTheFile(ReferenceType type) {
        String outer = type.name().replaceFirst("(Kt)?(\\$.*)?$", "");
        return Mirrors.isCalled(outer, fileName().replaceFirst("\\.\\w+$", ""));
    }

    private String fileName() {
        return name.replaceFirst(".*/", "");
    }
}
