import java.lang.ref.Reference;
import java.lang.ref.WeakReference;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntToLongFunction;

/** The dereference loops of work/get_loops.h and the binary-trees of work/trees.c, in Java. */
final class Peer {
    private static final int HOT_REFS = 1024;
    private static final int HOT_LAPS = 256;
    private static final int MIN_DEPTH = 4;
    private static final int MAX_PASSES = 1000;

    private record Timing(double ns, long sum) {}

    private record Tree(Tree left, Tree right) {}

    private static final class Weak extends WeakReference<Target> {
        Weak(Target target) {
            super(target);
        }
    }

    /** 32 bytes, with its header. */
    private static final class Target {
        long value;
        Weak next;
        long padding;
    }

    private final int size;
    private final int threads;
    private final long budgetNs;
    private long checksum;

    private Peer(String[] args) {
        size = Integer.parseInt(args[5]);
        threads = Integer.parseInt(args[6]);
        budgetNs = Long.parseLong(args[7]) * 1_000_000;
    }

    /** As bench_parallel. */
    private Timing parallel(IntToLongFunction body) throws InterruptedException {
        AtomicInteger arrived = new AtomicInteger();
        long[] starts = new long[threads];
        long[] ends = new long[threads];
        long[] sums = new long[threads];
        Thread[] runners = new Thread[threads];
        for (int i = 0; i < threads; i++) {
            int index = i;
            runners[i] = new Thread(() -> {
                arrived.incrementAndGet();
                while (arrived.get() < threads) {
                    Thread.yield();
                }
                starts[index] = System.nanoTime();
                sums[index] = body.applyAsLong(index);
                ends[index] = System.nanoTime();
            });
            runners[i].start();
        }
        for (Thread runner : runners) {
            runner.join();
        }
        Arrays.sort(starts);
        Arrays.sort(ends);
        return new Timing(ends[threads - 1] - starts[0], Arrays.stream(sums).sum());
    }

    /** As bench_repeat, after as long again for the compiler to warm up. */
    private double repeat(IntToLongFunction body) throws InterruptedException {
        for (long warm = System.nanoTime() + budgetNs; System.nanoTime() < warm;) {
            parallel(body);
        }
        long deadline = System.nanoTime() + budgetNs;
        double[] passes = new double[MAX_PASSES];
        int count = 0;
        Timing pass;
        do {
            pass = parallel(body);
            passes[count++] = pass.ns();
        } while (count < MAX_PASSES && System.nanoTime() < deadline);
        checksum += pass.sum();
        Arrays.sort(passes, 0, count);
        return passes[threads == 1 ? 0 : count / 2];
    }

    /** As bench_shuffled. */
    private static int[] shuffled(int count) {
        int[] order = new int[count];
        long state = 1;
        for (int i = 0; i < count; i++) {
            state += 0x9e3779b97f4a7c15L;
            long z = (state ^ state >>> 30) * 0xbf58476d1ce4e5b9L;
            z = (z ^ z >>> 27) * 0x94d049bb133111ebL;
            int other = (int) (((z ^ z >>> 31) >>> 32) * (i + 1) >>> 32);
            order[i] = order[other];
            order[other] = i;
        }
        return order;
    }

    private static long sumTargets(Weak[] refs, int count) {
        long sum = 0;
        for (int i = 0; i < count; i++) {
            sum += refs[i].get().value;
        }
        return sum;
    }

    private static long sumHot(Weak[] refs) {
        long sum = 0;
        for (int lap = 0; lap < HOT_LAPS; lap++) {
            sum += sumTargets(refs, HOT_REFS);
        }
        return sum;
    }

    private static long sumChain(Weak ref, int steps) {
        long sum = 0;
        for (int i = 0; i < steps; i++) {
            Target target = ref.get();
            sum += target.value;
            ref = target.next;
        }
        return sum;
    }

    private void get(boolean hot) throws InterruptedException {
        Target[] targets = new Target[size];
        Weak[] weaks = new Weak[size];
        for (int i = 0; i < size; i++) {
            targets[i] = new Target();
            targets[i].value = i + 1;
            weaks[i] = new Weak(targets[i]);
        }
        int[] order = shuffled(size);
        Weak[] refs = new Weak[Math.max(size, HOT_REFS)];
        Arrays.setAll(refs, i -> weaks[order[i % size]]);
        for (int i = 0; i < size; i++) {
            targets[order[i]].next = weaks[order[(i + 1) % size]];
        }

        if (hot) {
            metric("time ns", repeat(index -> sumHot(refs)) / (HOT_REFS * HOT_LAPS));
        } else {
            metric("independent ns", repeat(index -> sumTargets(refs, size)) / size);
            metric("chain ns", repeat(index -> sumChain(refs[0], size)) / size);
        }
        Reference.reachabilityFence(targets);
    }

    private static Tree build(int depth) {
        return depth == 0 ? new Tree(null, null) : new Tree(build(depth - 1), build(depth - 1));
    }

    private static long count(Tree tree) {
        return tree.left() == null ? 1 : 1 + count(tree.left()) + count(tree.right());
    }

    private long useEachDepth(int index) {
        long nodes = 0;
        for (int depth = MIN_DEPTH; depth <= size; depth += 2) {
            for (int i = index; i < 1 << (size - depth + MIN_DEPTH); i += threads) {
                nodes += count(build(depth));
            }
        }
        return nodes;
    }

    private void trees() throws Exception {
        long start = System.nanoTime();
        checksum += count(build(size + 1));
        Tree longLived = build(size);
        checksum += parallel(this::useEachDepth).sum() + count(longLived);
        metric("time ms", (System.nanoTime() - start) / 1e6);
        for (String line : Files.readAllLines(Path.of("/proc/self/status"))) {
            if (line.startsWith("VmHWM:")) {
                metric("memory MiB", Long.parseLong(line.replaceAll("\\D", "")) / 1024.0);
            }
        }
    }

    private static void metric(String nameAndUnit, double value) {
        System.out.println("metric " + nameAndUnit + " " + value);
    }

    public static void main(String[] args) throws Exception {
        if (args.length != 8) {
            throw new IllegalArgumentException("this program is for wisp-bench to run");
        }
        Peer peer = new Peer(args);
        switch (args[1]) {
            case "get" -> peer.get(args[4].equals("hot"));
            case "trees" -> peer.trees();
            default -> throw new IllegalArgumentException("unknown work: " + args[1]);
        }
        System.out.println("version " + System.getProperty("java.version"));
        System.out.println("checksum " + Long.toUnsignedString(peer.checksum));
    }
}
