/* Loads the library, makes a threaded call and unloads it, a hundred times, as a plug-in host
 * might. usage: test_unload LIBRARY DEMO_MODEL */
#include "large_call.h"

int main(int argc, char **argv) {
    for (int round = 0; round < 100; round++)
        if (argc != 3 || threads_of_a_large_call(argv[1], argv[2]) != 2) return 1;
    return 0;
}
