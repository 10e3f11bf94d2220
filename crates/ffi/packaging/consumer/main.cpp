/* A user's program in C++, for the packaging checks. It prints what main.c does. */

#include <cstdio>
#include <vector>
#include <weir.hpp>

int main()
{
    weir::pool pool(2);
    std::vector<weir::future<int>> ones;
    int once = 0;

    for (int i = 0; i < 100; i++)
        ones.push_back(pool.submit([] { return 1; }));
    for (auto &one : ones)
        once += one.get();

    std::printf("header %d.%d.%d, library %s, %d tasks\n", WEIR_VERSION_MAJOR, WEIR_VERSION_MINOR,
                WEIR_VERSION_PATCH, weir_version(), once);
}
