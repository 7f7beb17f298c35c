// Defines a function that hands its call to the simulator, unless runtime.c defines it too.
// The runtime's parameters are all integers, pointers and dim3s, which travel as whole words, so
// one signature serves. Words past a function's own are never looked at.

typedef unsigned long word;

int warpline_forward(const char *name, const word *words);

#define FORWARD(name)                                                                                  \
    __attribute__((weak)) int name(word a, word b, word c, word d, word e, word f, word g, word h) {   \
        return warpline_forward(#name, (word[10]){a, b, c, d, e, f, g, h});                            \
    }

// Defines the function by which a file that was compiled with -rdc registers its device code.
static void *first_image;

#define IMAGE(name)                                                        \
    void name(void (*register_symbols)(void *), void *image) {             \
        warpline_forward("warplineRelocatable", (word[10]){(word)image});  \
        register_symbols(first_image = first_image ? first_image : image); \
    }
