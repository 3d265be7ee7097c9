import com.sun.jdi.*;
import com.sun.jdi.request.*;

import java.util.*;

/** The places of `method` or `Class.method`: the start of each such method. */
final class FunctionSites implements Sites {
    private final String owner, name;
    private final boolean needsACall;
    private final List<Location> found = new ArrayList<>();
    private String whyNone;

    /** The copy of an inline function is no call, and has no return. */
    FunctionSites(String function, boolean needsACall) {
        this.needsACall = needsACall;
        int dot = function.lastIndexOf('.');
        owner = function.substring(0, Math.max(dot, 0));
        name = function.substring(dot + 1);
        whyNone =
                owner.isEmpty()
                        ? "no class with a method `" + name + "` has been loaded"
                        : "no class " + owner + " has been loaded";
    }

    @Override
    public List<ClassPrepareRequest> classRequests(EventRequestManager manager) {
        ClassPrepareRequest request = manager.createClassPrepareRequest();
        if (owner.isEmpty()) {
            Mirrors.libraries.forEach(prefix -> request.addClassExclusionFilter(prefix + "*"));
            return List.of(request);
        }
        request.addClassFilter("*" + owner.replaceFirst(".*[.$]", ""));
        return List.of(request, Kotlin.classRequest(manager));
    }

    @Override
    public boolean mayBeIn(ReferenceType type) {
        return !Mirrors.isLibrary(type) || !owner.isEmpty() && Mirrors.isCalled(type.name(), owner);
    }

    @Override
    public boolean add(ReferenceType type) {
        int before = found.size();
        if (isTheOwner(Kotlin.ownersInSource(type))) addMethodsOf(type);
        if (Kotlin.isIn(type)) addCopiesIn(type);
        return found.size() > before;
    }

    @Override
    public Collection<Location> chosen() {
        return found;
    }

    @Override
    public String whyNone() {
        return whyNone;
    }

    private boolean isTheOwner(List<String> names) {
        return owner.isEmpty() || names.stream().anyMatch(x -> Mirrors.isCalled(x, owner));
    }

    private void addMethodsOf(ReferenceType type) {
        for (Method method : type.methods()) {
            if (!Kotlin.isCalled(method, name)
                    || !Mirrors.hasOwnCode(method)
                    || Kotlin.onlyForwards(method)) continue;
            if (needsACall && Kotlin.isInline(method)) whyNone = whyNoReturn();
            else found.add(Kotlin.start(method));
        }
        if (owner.isEmpty()
                || !Mirrors.isCalled(type.name(), owner)
                || whyNone.equals(whyNoReturn())) return;
        Method other = type.methodsByName(name).stream().findFirst().orElse(null);
        String own = Mirrors.shortName(type.name());
        if (other == null) whyNone = own + " has no method `" + name + "`";
        else if (!other.declaringType().equals(type))
            whyNone = own + " inherits it; give " + Frames.function(other);
        else if (other.isAbstract())
            whyNone = "it is abstract; `" + name + "` alone binds in every class that has it";
        else if (other.isNative()) whyNone = "it is a native method";
    }

    private void addCopiesIn(ReferenceType type) {
        if (!type.defaultStratum().equals(Lines.KOTLIN)) return;
        for (Method method : type.methods()) {
            for (Location start : Kotlin.copiesOf(name, method)) {
                boolean isMeant =
                        owner.isEmpty()
                                ? !Lines.isInlinedLibrary(start)
                                : isTheOwner(Kotlin.ownersInSource(Lines.inlinedFrom(start)));
                if (isMeant && needsACall) whyNone = whyNoReturn();
                else if (isMeant) found.add(start);
            }
        }
    }

    private String whyNoReturn() {
        return "`" + name + "` is inline, so it has no return; put the probe on its last line";
    }
}
