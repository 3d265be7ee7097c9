import com.sun.jdi.ObjectReference;

import java.util.Map;

/** A request that fails, or an expression that has no value. */
final class RequestError extends RuntimeException {
    private static final long serialVersionUID = 1;
    final String code;
    final String nextStep;
    boolean isUnknownName;
    transient ObjectReference thrown;

    RequestError(String code, String what, String nextStep) {
        super(what);
        this.code = code;
        this.nextStep = nextStep;
    }

    static RequestError unreadable(String what) {
        return new RequestError("not_found", what, "Check it with `evaluate`");
    }

    static RequestError unsupported(String what) {
        return new RequestError("unsupported", what, "Check it with `evaluate`");
    }

    static RequestError threw(ObjectReference exception) {
        RequestError error = unreadable("it threw " + Throwables.summary(exception));
        error.thrown = exception;
        return error;
    }

    static RequestError needsCalls(String why) {
        return unsupported(why + "; `evaluate` with calls=true can run the program's code");
    }

    static RequestError unknown(String what) {
        RequestError error = unreadable(what);
        error.isUnknownName = true;
        return error;
    }

    Map<String, Object> asValue() {
        return Json.of(
                "status",
                code.equals("not_found") ? "unreadable" : "unsupported",
                "note",
                getMessage());
    }
}
