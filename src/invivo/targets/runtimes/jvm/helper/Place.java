import com.sun.jdi.*;

import java.util.function.Supplier;

/** A local, a field or an array's element. */
final class Place {
    interface Writer {
        void write(Value value) throws InvalidTypeException, ClassNotLoadedException;
    }

    final String typeName;
    final Supplier<Value> reader;
    final Writer writer;

    /** As a signature, with its type arguments. Null for a type variable. */
    String declaredType;

    Field field;
    ObjectReference owner;

    private Place(String typeName, Supplier<Value> reader, Writer writer) {
        this.typeName = typeName;
        this.reader = reader;
        this.writer = writer;
        declaredType = Types.named(typeName);
    }

    /** A value that has a name, but cannot be assigned. */
    static Place computed(String typeName, Supplier<Value> reader) {
        Writer refusal =
                value -> {
                    throw RequestError.unsupported(
                            "it is no variable, field or element of an array");
                };
        return new Place(typeName, reader, refusal);
    }

    /** Frames do not outlast a stop, so the call is found again by its depth from the bottom. */
    static Place local(StackFrame frame, int index, LocalVariable variable) {
        ThreadReference thread = frame.thread();
        Method method = frame.location().method();
        int height = Frames.count(thread) - index;
        Supplier<StackFrame> again =
                () -> {
                    int now = Frames.count(thread) - height;
                    StackFrame found = now < 0 ? null : Frames.range(thread, now, 1).get(0);
                    if (found == null
                            || !found.location().method().equals(method)
                            || !variable.isVisible(found)) {
                        String what = variable.name() + " was a local of " + method.name();
                        throw new RequestError(
                                "stale", what + ", and is gone", "There is nothing to undo");
                    }
                    return found;
                };
        Place place =
                new Place(
                        variable.typeName(),
                        () -> again.get().getValue(variable),
                        value -> again.get().setValue(variable, value));
        place.declaredType = Types.declared(variable.genericSignature(), variable.signature());
        return place;
    }

    /** Without an `owner`, a field that is not static stands for that of every object. */
    static Place field(ObjectReference owner, Field field) {
        Supplier<Value> reader =
                () -> {
                    if (field.isStatic()) return field.declaringType().getValue(field);
                    if (owner == null)
                        throw RequestError.unreadable("`" + field.name() + "` is not static");
                    return owner.getValue(field);
                };
        Writer writer =
                value -> {
                    if (field.isFinal())
                        throw new RequestError(
                                "permission_denied",
                                "`" + field.name() + "` is final",
                                "Compiled code may have copied it");
                    if (field.isStatic())
                        ((ClassType) field.declaringType()).setValue(field, value);
                    else owner.setValue(field, value);
                };
        Place place = new Place(field.typeName(), reader, writer);
        place.declaredType = Types.declared(field.genericSignature(), field.signature());
        place.field = field;
        place.owner = field.isStatic() ? null : owner;
        return place;
    }

    static Place element(ArrayReference array, int index) {
        String type = ((ArrayType) array.referenceType()).componentTypeName();
        return new Place(type, () -> array.getValue(index), value -> array.setValue(index, value));
    }
}
