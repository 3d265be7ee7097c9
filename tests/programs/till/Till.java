import java.io.*;
import java.util.*;
import java.util.concurrent.*;

public class Till {
    static int price = 250;
    static int served = 0;
    static final Object first = new Object(), second = new Object();

    static class Account {
        String owner;
        int balance;
        String password = "hunter2-hunter2";

        Account(String owner, int balance) {
            this.owner = owner;
            this.balance = balance;
        }
    }

    static int charge(Account account, int amount) {
        account.balance -= amount; // CHARGE
        return account.balance;
    }

    static int settle(Map<String, Account> accounts, String who) {
        return charge(accounts.get(who), 30); // SETTLE
    }

    static int add(int total, int n) {
        int doubled = n * 2; // ADD
        return total + doubled; // SUM
    }

    static void sumUp() {
        int total = 0;
        for (int n = 1; n <= 5; n++) {
            total = add(total, n); // LOOP
            System.out.println("total " + total); // PRINT
        }
    }

    static int handle(String line) {
        served += 1; // SERVE
        return price;
    }

    static void transfer(Phaser both) {
        synchronized (first) {
            both.arriveAndAwaitAdvance();
            synchronized (second) { // TRANSFER
                served++;
            }
        }
    }

    static void audit(Phaser both) {
        synchronized (second) {
            both.arriveAndAwaitAdvance();
            synchronized (first) { // AUDIT
                served++;
            }
        }
    }

    static void work() {
        for (int n = 0; n < 25; n++) add(0, n);
    }

    static void together(Thread... threads) throws InterruptedException {
        for (Thread thread : threads) thread.start();
        System.out.println("ready");
        for (Thread thread : threads) thread.join();
    }

    static void spin() {
        for (long turns = 0; turns >= 0; turns++) {
            served ^= 1; // SPIN
        }
    }

    static void rush() {
        for (int n = 0; n < 2_000_000; n++) add(0, n);
        System.out.println("done");
    }

    static void nap() throws InterruptedException {
        Thread.sleep(100_000); // NAP
        System.out.println("awake");
    }

    static void big() {
        String text = "x".repeat(10_000_000);
        List<Integer> numbers = new ArrayList<>();
        for (int n = 0; n < 1_000_000; n++) numbers.add(n);
        System.out.println(text.length() + " " + numbers.size()); // BIG
    }

    static void check(int amount) {
        throw new IllegalArgumentException("too much"); // THROW
    }

    static void refuse(int amount) {
        try {
            check(amount);
        } catch (IllegalArgumentException error) {
            System.out.println("refused " + amount);
        }
    }

    static int stride(int at) {
        return at == 7 ? 0 : 1;
    }

    static void stall() {
        System.out.println("ready");
        int at = 0;
        long tries = 0;
        while (at < price) { // STALL
            for (int n = 0; n < 1000; n++) served ^= 1;
            at += stride(at);
            tries++;
        }
    }

    public static void main(String[] arguments) throws Exception {
        Map<String, Account> accounts = new HashMap<>(Map.of("alice", new Account("alice", 120)));
        Phaser both = new Phaser(2);
        switch (arguments[0]) {
            case "crash":
                settle(accounts, "alice");
                settle(accounts, "carol");
                break;
            case "serve":
                System.out.println("ready");
                BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
                for (String line; (line = in.readLine()) != null; ) System.out.println(handle(line));
                break;
            case "deadlock":
                together(new Thread(() -> transfer(both), "transfer"), new Thread(() -> audit(both), "audit"));
                break;
            case "threads":
                together(new Thread(Till::work), new Thread(Till::work), new Thread(Till::work), new Thread(Till::work));
                break;
            case "throw": refuse(7); break;
            case "exit": System.err.println("leaving"); System.exit(3); break;
            case "sum": sumUp(); break;
            case "spin": spin(); break;
            case "stall": stall(); break;
            case "rush": rush(); break;
            case "nap": nap(); break;
            default: big();
        }
    }
}
