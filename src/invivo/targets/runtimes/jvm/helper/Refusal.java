import java.util.Map;

/** A request that fails, or an expression that has no value. */
final class Refusal extends RuntimeException {
    private static final long serialVersionUID = 1;
    final String code;
    final String nextStep;
    boolean isUnknownName;

    Refusal(String code, String what, String nextStep) {
        super(what);
        this.code = code;
        this.nextStep = nextStep;
    }

    static Refusal unreadable(String what) {
        return new Refusal("not_found", what, "Check it with `evaluate`");
    }

    static Refusal unsupported(String what) {
        return new Refusal("unsupported", what, "Check it with `evaluate`");
    }

    static Refusal unknown(String what) {
        Refusal refusal = unreadable(what);
        refusal.isUnknownName = true;
        return refusal;
    }

    Map<String, Object> asValue() {
        return Json.of(
                "status",
                code.equals("not_found") ? "unreadable" : "unsupported",
                "note",
                getMessage());
    }
}
