package invivo.gdx;

import java.lang.reflect.Field;
import java.lang.reflect.Method;

/** Finds a program's members by name, whatever their access. No class is initialised by that. */
public final class Mirror {
    /** A field or a method. */
    public interface Member {
        Object of(Object owner, Object... arguments) throws ReflectiveOperationException;

        default int number(Object owner) throws ReflectiveOperationException {
            return ((Number) of(owner)).intValue();
        }

        default float real(Object owner) throws ReflectiveOperationException {
            return ((Number) of(owner)).floatValue();
        }

        default boolean is(Object owner) throws ReflectiveOperationException {
            return (Boolean) of(owner);
        }
    }

    public final Class<?> type;

    public Mirror(String name) throws ClassNotFoundException {
        type = Class.forName(name, false, ClassLoader.getSystemClassLoader());
    }

    public boolean has(Object value) {
        return type.isInstance(value);
    }

    public Member field(String name) throws NoSuchFieldException {
        Field field = declared(name);
        return (owner, none) -> field.get(owner);
    }

    public Field declared(String name) throws NoSuchFieldException {
        for (Class<?> each = type; each != null; each = each.getSuperclass())
            for (Field field : each.getDeclaredFields())
                if (field.getName().equals(name)) {
                    field.setAccessible(true);
                    return field;
                }
        throw new NoSuchFieldException(type.getName() + "." + name);
    }

    /** What only Object has does not count, since its `toString` would give a class away. */
    public Member method(String name, Class<?>... parameters) throws NoSuchMethodException {
        for (Class<?> each = type; each != null && each != Object.class; each = each.getSuperclass())
            try {
                Method method = each.getDeclaredMethod(name, parameters);
                method.setAccessible(true);
                return method::invoke;
            } catch (NoSuchMethodException inABaseClass) {
                continue;
            }
        throw new NoSuchMethodException(type.getName() + "." + name + "()");
    }
}
