package invivo.gdx;

import com.sun.tools.attach.VirtualMachine;

/** Loads the agent into a running JVM: `Attach PID JAR FOLDER`. */
public final class Attach {
    public static void main(String[] arguments) throws Exception {
        VirtualMachine machine = VirtualMachine.attach(arguments[0]);
        try {
            machine.loadAgent(arguments[1], arguments[2]);
        } finally {
            machine.detach();
        }
    }
}
