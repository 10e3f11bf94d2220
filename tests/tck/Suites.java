import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.reactivestreams.Processor;
import org.reactivestreams.Publisher;
import org.reactivestreams.Subscriber;
import org.reactivestreams.Subscription;
import org.reactivestreams.tck.IdentityProcessorVerification;
import org.reactivestreams.tck.PublisherVerification;
import org.reactivestreams.tck.SubscriberBlackboxVerification;
import org.reactivestreams.tck.SubscriberWhiteboxVerification;
import org.reactivestreams.tck.TestEnvironment;

/** What the TCK is run on. */
public final class Suites {
    /** How long a signal may take on a busy machine, and how long the lack of one is watched. */
    private static final long SIGNAL_MILLIS = 1000;
    private static final long SILENCE_MILLIS = 50;

    private Suites() {}

    private static TestEnvironment environment() {
        return new TestEnvironment(SIGNAL_MILLIS, SILENCE_MILLIS);
    }

    private static long failedSource() {
        return Weir.failed(Weir.code(new IllegalStateException("the source failed")));
    }

    /** Verifies a pipeline over a range, and over a source that fails. */
    public abstract static class Pipeline extends PublisherVerification<Long> {
        Pipeline() {
            super(environment());
        }

        abstract long after(long source, long count);

        long source(long count) {
            return Weir.range(count);
        }

        @Override
        public Publisher<Long> createPublisher(long count) {
            return Weir.publisher(() -> after(source(count), count));
        }

        @Override
        public Publisher<Long> createFailedPublisher() {
            return Weir.publisher(() -> after(failedSource(), 1));
        }
    }

    public static final class Range extends Pipeline {
        @Override
        long after(long source, long count) {
            return source;
        }
    }

    public static final class Chain extends Pipeline {
        @Override
        long source(long count) {
            return Weir.range(Long.MAX_VALUE);
        }

        @Override
        long after(long source, long count) {
            return Weir.chain(source, count);
        }
    }

    public static final class PublishOn extends Pipeline {
        @Override
        long after(long source, long count) {
            return Weir.publishOn(source);
        }
    }

    public static final class ParMap extends Pipeline {
        @Override
        long after(long source, long count) {
            return Weir.parMap(source);
        }
    }

    /** The consumer behind an inlet. */
    private abstract static class Consumer implements Subscriber<Long> {
        Subscriber<Long> behindInlet() {
            Weir.Inlet inlet = new Weir.Inlet(16);
            Weir.publisher(() -> inlet.stream).subscribe(this);
            return inlet;
        }

        @Override
        public void onNext(Long item) {}

        @Override
        public void onError(Throwable error) {}

        @Override
        public void onComplete() {}
    }

    public static final class Blackbox extends SubscriberBlackboxVerification<Long> {
        public Blackbox() {
            super(environment());
        }

        @Override
        public Long createElement(int element) {
            return (long) element;
        }

        @Override
        public Subscriber<Long> createSubscriber() {
            return new Consumer() {
                @Override
                public void onSubscribe(Subscription subscription) {
                    subscription.request(Long.MAX_VALUE);
                }
            }.behindInlet();
        }
    }

    public static final class Whitebox extends SubscriberWhiteboxVerification<Long> {
        public Whitebox() {
            super(environment());
        }

        @Override
        public Long createElement(int element) {
            return (long) element;
        }

        @Override
        public Subscriber<Long> createSubscriber(WhiteboxSubscriberProbe<Long> probe) {
            return new Consumer() {
                @Override
                public void onSubscribe(Subscription subscription) {
                    probe.registerOnSubscribe(new SubscriberPuppet() {
                        @Override
                        public void triggerRequest(long count) {
                            subscription.request(count);
                        }

                        @Override
                        public void signalCancel() {
                            subscription.cancel();
                        }
                    });
                }

                @Override
                public void onNext(Long item) {
                    probe.registerOnNext(item);
                }

                @Override
                public void onError(Throwable error) {
                    probe.registerOnError(error);
                }

                @Override
                public void onComplete() {
                    probe.registerOnComplete();
                }
            }.behindInlet();
        }
    }

    public static final class Identity extends IdentityProcessorVerification<Long> {
        private final ExecutorService executor = Executors.newFixedThreadPool(2);

        public Identity() {
            super(environment());
        }

        @Override
        public ExecutorService publisherExecutorService() {
            return executor;
        }

        @Override
        public Long createElement(int element) {
            return (long) element;
        }

        @Override
        public Processor<Long, Long> createIdentityProcessor(int bufferSize) {
            return new Weir.Identity(bufferSize);
        }

        @Override
        public Publisher<Long> createFailedPublisher() {
            Weir.Identity processor = new Weir.Identity(1);
            Weir.publisher(Suites::failedSource).subscribe(processor);
            return processor;
        }
    }
}
