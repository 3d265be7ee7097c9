import com.sun.jdi.*;
import com.sun.jdi.request.*;

import java.util.*;
import java.util.stream.*;

/** A probe on a method. Its hit is at the start of each call or, with `$return`, at the end. */
final class FunctionProbe extends Probe {
    private static final String RESULT = "$return";

    private final Calls calls;
    private final boolean isWhenAtReturn, isAtReturn;
    private final List<Map<String, Object>> show;
    private final List<?> isShownAtReturn;

    FunctionProbe(
            VirtualMachine vm, Map<String, Object> data, Map<String, Object> limits, Stops stops) {
        super(vm, data, limits, stops);
        calls = new Calls(vm);
        show = Json.maps(data.get("show"));
        isShownAtReturn = (List<?>) data.get("show_at_return");
        isWhenAtReturn = data.get("when_at_return").equals(true);
        isAtReturn = isWhenAtReturn || isShownAtReturn.contains(true);
        breakpoints =
                new Breakpoints(
                        this,
                        new FunctionSites((String) data.get("function"), isAtReturn),
                        this::insert);
    }

    @Override
    void remove() {
        super.remove();
        calls.forget();
    }

    private List<EventRequest> insert(Location start) {
        Method method = start.method();
        // Only by following a call can a loop's next round be told from the next call.
        boolean loops = start.codeIndex() == 0 && new Bytecode(method).isJumpedTo(0);
        if (!isAtReturn && !loops)
            return Breakpoints.plain(start, thread -> reach(thread, 0, when(), Json.of()));
        return calls.follow(
                method,
                thread -> {
                    Calls.Open call = loops ? calls.open(thread, method) : null;
                    if (isAtReturn) begin(thread, method, call);
                    else reach(thread, 0, when(), Json.of());
                });
    }

    /** Evaluates what does not need the result, and keeps the parameters for what does. */
    private void begin(ThreadReference thread, Method method, Calls.Open opened) {
        StackFrame frame = Frames.range(thread, 0, 1).get(0);
        Locals locals = Locals.of(frame, 0);
        Evaluator evaluator = new Evaluator(vm, locals);
        try {
            if (when() != null && !isWhenAtReturn && !evaluator.isTrue(when())) return;
        } catch (RequestError error) {
            report(thread, 0, Json.of("problem", error.getMessage()));
            return;
        }
        List<Object> values = new ArrayList<>();
        List<Map<String, Object>> later =
                new ArrayList<>(Collections.singleton(isWhenAtReturn ? when() : null));
        for (int i = 0; i < show.size(); i++) {
            boolean isLater = isShownAtReturn.get(i).equals(true);
            values.add(isLater ? null : evaluator.rendered(show.get(i), limits));
            if (isLater) later.add(show.get(i));
        }
        if (showsVariables()) values.addAll(Frames.rendered(Locals.values(frame), limits));
        Locals parameters =
                locals.frozen(
                        later.stream().flatMap(Evaluator::namesIn).collect(Collectors.toSet()));
        List<ObjectReference> kept = parameters.objects();
        kept.forEach(ObjectReference::disableCollection);
        Map<String, Object> hit = Json.of("values", values, "callers", callers(thread, 0));
        (opened == null ? calls.open(thread, method) : opened).onEnd =
                ending -> {
                    end(ending, parameters, values, hit);
                    kept.forEach(ObjectReference::enableCollection);
                };
    }

    private void end(
            Calls.Ending ending, Locals parameters, List<Object> values, Map<String, Object> hit) {
        Method method = parameters.location.method();
        Place result = Place.computed(method.returnTypeName(), () -> resultOf(ending));
        parameters.add(RESULT, result);
        Evaluator evaluator = new Evaluator(vm, parameters);
        if (!acts(() -> !isWhenAtReturn || ending.hasReturned && evaluator.isTrue(when()), hit))
            return;
        for (int i = 0; i < show.size(); i++) {
            if (values.get(i) == null) values.set(i, evaluator.rendered(show.get(i), limits));
        }
        if (show.isEmpty() && ending.hasReturned)
            values.add(Values.render(RESULT, ending.result, limits));
        report(ending.thread, Math.max(ending.frame, 0), hit);
    }

    private static Value resultOf(Calls.Ending ending) {
        if (ending.hasReturned) return ending.result;
        if (ending.thrown != null) throw RequestError.threw(ending.thrown);
        throw RequestError.unreadable(
                ending.result == null
                        ? "its end was not seen"
                        : "it suspended in its last call, whose result goes straight to its caller");
    }
}
