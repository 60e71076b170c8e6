import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.lang.reflect.InvocationTargetException;
import java.net.Socket;
import java.util.Arrays;
import org.apache.kafka.common.utils.internals.Exit;

/**
 * Usage: Tools PORT [SYSTEM_PROPERTY=VALUE...]
 *
 * <p>Runs Kafka's command-line tools one after another, without the cost of a JVM for each. A
 * command (see driver_test.go) is a main class and its arguments, and is answered with what the tool
 * printed on stdout. A tool that fails ends this program.
 */
public class Tools {
    static class Succeeded extends Error {}

    /** The running tool has exited with 0. TopicCommand catches even an Error, and exits again. */
    static boolean succeeded;

    public static void main(String[] args) throws Exception {
        for (var property : Arrays.copyOfRange(args, 1, args.length)) {
            System.setProperty(property.split("=", 2)[0], property.split("=", 2)[1]);
        }
        var printed = new ByteArrayOutputStream();
        System.setOut(new PrintStream(printed, true));
        Exit.setShutdownHookAdder((name, hook) -> {});
        Exit.setExitProcedure((status, message) -> {
            if (status == 0 || succeeded) {
                succeeded = true;
                throw new Succeeded();
            }
            System.err.println(printed + "exit status " + status + ": " + message);
            System.exit(status);
        });

        try (var socket = new Socket("127.0.0.1", Integer.parseInt(args[0]))) {
            var in = new BufferedReader(new InputStreamReader(socket.getInputStream()));
            var out = new PrintStream(socket.getOutputStream(), true);
            for (String line; (line = in.readLine()) != null; out.println("ok")) {
                run(line.split(" "));
                printed.toString().lines().forEach(out::println);
                printed.reset();
            }
        }
    }

    static void run(String[] words) throws ReflectiveOperationException {
        succeeded = false;
        Object args = Arrays.copyOfRange(words, 1, words.length);
        try {
            Class.forName(words[0]).getMethod("main", String[].class).invoke(null, args);
        } catch (InvocationTargetException e) {
            if (!(e.getCause() instanceof Succeeded)) {
                e.getCause().printStackTrace();
                System.exit(1);
            }
        }
    }
}
