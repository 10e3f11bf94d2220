/* weir.dll stays loaded, since its threads may outlive FreeLibrary. This program does not import it. */

#include <windows.h>

int main(void) {
    if (GetModuleHandleA("weir.dll")) return 1;
    HMODULE library = LoadLibraryA("weir.dll");
    if (!library || !FreeLibrary(library)) return 2;
    return GetModuleHandleA("weir.dll") ? 0 : 3;
}
