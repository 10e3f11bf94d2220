import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.LongSupplier;
import org.reactivestreams.Processor;
import org.reactivestreams.Publisher;
import org.reactivestreams.Subscriber;
import org.reactivestreams.Subscription;

/**
 * Java's Reactive Streams interfaces over libweir. It checks for null, which C has no rule about,
 * and otherwise only forwards. A run is short, so it never frees a handle.
 */
final class Weir {
    static {
        System.loadLibrary("bridge");
    }

    private Weir() {}

    static native long range(long count);
    static native long failed(int error);
    static native long chain(long stream, long count);
    static native long publishOn(long stream);
    static native long parMap(long stream);
    static native long share(long stream);
    static native long feed(long publisher, int capacity);
    static native void subscribe(long stream, Signals signals);
    static native void request(long subscription, long count);
    static native void cancel(long subscription);
    static native long[] inlet(int prefetch);
    static native void inletSubscribe(long inlet, Subscription subscription);
    static native void inletNext(long inlet, long item);
    static native void inletClose(long inlet, int error);

    /** Exceptions cross C as their place in this list, counted from 1. */
    private static final List<Throwable> ERRORS =
            new CopyOnWriteArrayList<>(List.of(new IllegalStateException("a subscriber threw")));

    static synchronized int code(Throwable error) {
        ERRORS.add(Objects.requireNonNull(error));
        return ERRORS.size();
    }

    /** A publisher that gives each subscriber the stream that {@code build} makes. */
    static Publisher<Long> publisher(LongSupplier build) {
        return subscriber -> {
            Signals signals = new Signals(Objects.requireNonNull(subscriber));
            subscribe(build.getAsLong(), signals);
        };
    }

    /** What the C subscriber's callbacks call. */
    record Signals(Subscriber<? super Long> subscriber) {
        void onSubscribe(long subscription) {
            subscriber.onSubscribe(new Handle(subscription));
        }

        void onNext(long item) {
            subscriber.onNext(item);
        }

        void onError(boolean invalid, int code, String text) {
            subscriber.onError(
                    invalid ? new IllegalArgumentException(text)
                    : code == 0 ? new IllegalStateException(text)
                    : ERRORS.get(code - 1));
        }

        void onComplete() {
            subscriber.onComplete();
        }
    }

    record Handle(long subscription) implements Subscription {
        @Override
        public void request(long count) {
            Weir.request(subscription, count);
        }

        @Override
        public void cancel() {
            Weir.cancel(subscription);
        }
    }

    /** A subscriber that feeds {@code stream}. */
    static class Inlet implements Subscriber<Long> {
        private final long inlet;
        final long stream;

        Inlet(int prefetch) {
            long[] both = inlet(prefetch);
            inlet = both[0];
            stream = both[1];
        }

        @Override
        public void onSubscribe(Subscription subscription) {
            inletSubscribe(inlet, Objects.requireNonNull(subscription));
        }

        @Override
        public void onNext(Long item) {
            inletNext(inlet, Objects.requireNonNull(item));
        }

        @Override
        public void onError(Throwable error) {
            inletClose(inlet, code(error));
        }

        @Override
        public void onComplete() {
            inletClose(inlet, 0);
        }
    }

    /** An inlet whose stream is shared among any number of subscribers. */
    static final class Identity extends Inlet implements Processor<Long, Long> {
        private final Publisher<Long> output;

        Identity(int bufferSize) {
            super(bufferSize);
            long shared = share(stream);
            output = publisher(() -> feed(shared, bufferSize));
        }

        @Override
        public void subscribe(Subscriber<? super Long> subscriber) {
            output.subscribe(subscriber);
        }
    }
}
