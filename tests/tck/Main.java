import java.util.List;
import java.util.stream.Stream;
import org.testng.ITestNGListener;
import org.testng.ITestResult;
import org.testng.TestListenerAdapter;
import org.testng.TestNG;

/**
 * Runs the suites, and fails unless each passes exactly as many tests as it should. The count
 * matters, because the TCK reports an optional test that fails as a skip.
 */
public final class Main {
    private record Suite(Class<?> tests, int passes) {}

    private static final List<Suite> SUITES = List.of(
            new Suite(Suites.Range.class, 31),
            new Suite(Suites.Chain.class, 31),
            new Suite(Suites.PublishOn.class, 31),
            new Suite(Suites.ParMap.class, 31),
            new Suite(Suites.Blackbox.class, 11),
            new Suite(Suites.Whitebox.class, 14),
            new Suite(Suites.Identity.class, 48));

    private Main() {}

    /** The only skips allowed: the TCK has a method for each rule, and leaves these empty. */
    private static boolean isEmptyInTck(ITestResult result) {
        return result.getName().startsWith("untested_");
    }

    /** Appends the suite's outcome to {@code report}, and says whether it is the right one. */
    private static boolean run(Suite suite, StringBuilder report) {
        TestListenerAdapter results = new TestListenerAdapter();
        TestNG testng = new TestNG(false);
        testng.setVerbose(0);
        testng.setTestClasses(new Class<?>[] {suite.tests()});
        testng.addListener((ITestNGListener) results);
        testng.run();

        long passed = results.getPassedTests().stream().filter(test -> !isEmptyInTck(test)).count();
        List<ITestResult> others = Stream.of(results.getFailedTests(), results.getSkippedTests(),
                results.getConfigurationFailures()).flatMap(List::stream).toList();
        List<ITestResult> faults = others.stream().filter(test -> !isEmptyInTck(test)).toList();
        boolean right = passed == suite.passes() && faults.isEmpty();
        report.append(String.format("%s %s: %d passed of %d%n",
                right ? "ok  " : "FAIL", suite.tests().getSimpleName(), passed, suite.passes()));
        List<String> rules = others.stream().filter(Main::isEmptyInTck)
                .map(test -> test.getName().split("_")[1]).sorted().toList();
        report.append(String.format("     %d skipped, as the TCK has no test for them: %s%n",
                rules.size(), String.join(" ", rules)));
        for (ITestResult fault : faults) {
            report.append(String.format("     %s: %s%n", fault.getName(), fault.getThrowable()));
        }
        return right;
    }

    /** Runs the suites that are named, or all of them. */
    public static void main(String[] names) {
        List<Suite> chosen = SUITES.stream()
                .filter(suite -> names.length == 0
                        || List.of(names).contains(suite.tests().getSimpleName()))
                .toList();
        boolean right = !chosen.isEmpty();
        for (Suite suite : chosen) {
            StringBuilder report = new StringBuilder();
            right &= run(suite, report);
            System.out.print(report);
        }
        System.exit(right ? 0 : 1);
    }
}
