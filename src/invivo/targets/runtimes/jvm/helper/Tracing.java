import com.sun.jdi.*;
import com.sun.jdi.event.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.regex.Pattern;
import java.util.stream.*;

/** Which methods are traced, as classes are loaded, and the events of their calls. */
final class Tracing {
    private static final class Selector {
        final Object id;
        final String text;
        final Pattern whole;
        final Pattern owner;

        Selector(Map<String, Object> data) {
            id = data.get("id");
            text = ((String) data.get("pattern")).replace('$', '.');
            whole = compile(text);
            int dot = text.lastIndexOf('.');
            // In a library, a name must say which class it means.
            owner = dot > 0 && text.charAt(0) != '*' ? compile(text.substring(0, dot)) : null;
        }

        boolean mayBeIn(ReferenceType type) {
            return !Mirrors.isLibrary(type)
                    || owner != null && owner.matcher(dotted(type)).matches();
        }

        boolean matches(Method method) {
            boolean isSpecial = method.isSynthetic() || method.name().startsWith("<");
            String name = Kotlin.nameInSource(method).replace('$', '.');
            if (isSpecial && !text.endsWith(name)) return false;
            return Kotlin.ownersInSource(method.declaringType()).stream()
                    .anyMatch(x -> whole.matcher(x.replace('$', '.') + "." + name).matches());
        }

        private static Pattern compile(String wildcard) {
            String quoted =
                    Pattern.quote(wildcard).replace("?", "\\E.\\Q").replace("*", "\\E.*\\Q");
            return Pattern.compile("(?:.*\\.)?" + quoted);
        }

        private static String dotted(ReferenceType type) {
            return type.name().replace('$', '.');
        }
    }

    private final VirtualMachine vm;
    private final EventRequestManager manager;
    private final Calls calls;
    private final Map<String, Object> limits;
    private final int most;
    private final List<EventRequest> loading = new ArrayList<>();
    private final Map<Method, List<EventRequest>> inserted = new HashMap<>();
    private Map<Method, Object> traced = new HashMap<>();

    Tracing(VirtualMachine vm, Map<String, Object> settings) {
        this.vm = vm;
        manager = vm.eventRequestManager();
        calls = new Calls(vm);
        limits = Json.map(settings.get("limits"));
        most = Json.number(settings.get("most"));
    }

    /** A method that is no longer traced keeps its breakpoints while a call of it is open. */
    void choose(List<Map<String, Object>> wanted) {
        List<Selector> selectors = wanted.stream().map(Selector::new).collect(Collectors.toList());
        manager.deleteEventRequests(loading);
        loading.clear();
        selectors.forEach(this::awaitClasses);
        List<Map.Entry<Method, Selector>> found = new ArrayList<>();
        for (ReferenceType type : wanted.isEmpty() ? List.<ReferenceType>of() : vm.allClasses())
            selectors.forEach(x -> methods(x, type).forEach(y -> found.add(Map.entry(y, x))));
        if (found.stream().map(Map.Entry::getKey).distinct().count() > most) {
            String what = "more than " + most + " methods match";
            throw new RequestError("too_large", what, "Narrow the wildcard, as in `Class.*`");
        }
        traced = new HashMap<>();
        found.forEach(each -> add(each.getKey(), each.getValue()));
        if (wanted.isEmpty()) calls.forget();
        for (Method method : new ArrayList<>(inserted.keySet())) {
            if (!traced.containsKey(method) && !calls.isOpen(method))
                manager.deleteEventRequests(inserted.remove(method));
        }
    }

    private void awaitClasses(Selector selector) {
        ClassPrepareRequest request = manager.createClassPrepareRequest();
        String simple = selector.text.replaceFirst("\\.[^.]*$", "").replaceFirst(".*\\.", "");
        if (selector.owner != null && simple.matches("[^*?]+")) {
            request.addClassFilter("*" + simple);
            await(Kotlin.classRequest(manager), selector);
        } else if (selector.owner == null) {
            Mirrors.libraries.forEach(prefix -> request.addClassExclusionFilter(prefix + "*"));
        }
        await(request, selector);
    }

    private void await(ClassPrepareRequest request, Selector selector) {
        loading.add(request);
        Events.enable(
                request,
                event ->
                        methods(selector, ((ClassPrepareEvent) event).referenceType())
                                .forEach(x -> add(x, selector)));
    }

    private static Stream<Method> methods(Selector selector, ReferenceType type) {
        if (type instanceof ArrayType
                || type.name().contains("$$Lambda")
                || !selector.mayBeIn(type)
                || !type.isPrepared()) return Stream.empty();
        return type.methods().stream()
                .filter(
                        x ->
                                Mirrors.hasOwnCode(x)
                                        && selector.matches(x)
                                        && !Kotlin.onlyForwards(x));
    }

    private void add(Method method, Selector selector) {
        if (traced.size() >= most && !traced.containsKey(method)) {
            String text = "only the first " + most + " methods that match are traced";
            Main.send(Json.of("event", "trace_note", "text", text));
            return;
        }
        traced.putIfAbsent(method, selector.id);
        inserted.computeIfAbsent(method, this::insert);
        Main.send(
                Json.of(
                        "event",
                        "traced",
                        "selector",
                        selector.id,
                        "function",
                        Frames.function(method),
                        "engine",
                        "jdi"));
    }

    private List<EventRequest> insert(Method method) {
        if (Kotlin.isInline(method)) {
            String text =
                    Frames.function(method)
                            + " is inline, so Kotlin's calls of it are not traced; a probe sees them";
            Main.send(Json.of("event", "trace_note", "text", text));
        }
        return calls.follow(
                method,
                thread -> {
                    if (traced.containsKey(method)) enter(thread, method);
                });
    }

    private void enter(ThreadReference thread, Method method) {
        Calls.Open parent = calls.innermost(thread);
        List<StackFrame> frames = Frames.range(thread, 0, 2);
        List<Object> arguments = Frames.rendered(Locals.values(frames.get(0)), limits);
        Object caller = frames.size() > 1 ? Frames.describe(frames.get(1).location(), 0) : null;
        Calls.Open call = calls.open(thread, method);
        call.onEnd =
                ending ->
                        Main.send(
                                Json.with(
                                        outcome(method, ending),
                                        "event",
                                        "leave",
                                        "key",
                                        call.key,
                                        "ns",
                                        ending.nanoseconds));
        Main.send(
                Json.of(
                        "event",
                        "enter",
                        "key",
                        call.key,
                        "parent",
                        parent == null ? null : parent.key,
                        "selector",
                        traced.get(method),
                        "function",
                        Frames.function(method),
                        "thread",
                        Threads.id(thread),
                        "time",
                        System.currentTimeMillis() / 1e3,
                        "arguments",
                        arguments,
                        "caller",
                        caller));
    }

    private Map<String, Object> outcome(Method method, Calls.Ending ending) {
        if (ending.thrown != null)
            return Json.of(
                    "outcome", "exception",
                    "exception", Throwables.type(ending.thrown),
                    "message", Throwables.message(ending.thrown));
        if (!ending.hasReturned) return Json.of("outcome", "incomplete");
        if (ending.result instanceof VoidValue) return Json.of("outcome", "returned");
        return Json.of(
                "outcome",
                "returned",
                "result",
                Values.render(Frames.function(method), ending.result, limits));
    }
}
