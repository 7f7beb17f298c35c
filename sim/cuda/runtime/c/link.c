// The program's end of its link to the simulator, which runs in the process that started it.
// A call goes there by name, and the simulator reads and writes this process's memory itself.
// src/link.rs is the other end.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { WORDS = 10, ROOMS = 3, FRAMES = 32 };
enum { RETURN, AGAIN, SYSTEM_CALL, PRINT, CALL_BACK, EXIT };

struct request {
    char name[96];
    uint64_t thread, words[WORDS], rooms[ROOMS], frames[FRAMES];
};

struct command {
    uint64_t kind, words[7];
};

static int channel = -1;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint64_t program_start;
// Whether some pinned or managed pages are closed to the host, since the device is using them.
static volatile int is_guarded;

int warpline_forward(const char *name, const uint64_t *words);

// Recent blocks from malloc, so that a copy which overruns one is found before it wrecks the heap.
static void *blocks[1 << 16];
#define SLOT(block) blocks[(uint64_t)(block) * 0x9e3779b97f4a7c15 >> 48]

#define NEXT(name)                 \
    static __typeof__(name) *next; \
    if (!next) next = dlsym(RTLD_NEXT, #name)

void *malloc(size_t bytes) {
    NEXT(malloc);
    void *block = next(bytes);
    return SLOT(block) = block;
}

void *realloc(void *old, size_t bytes) {
    NEXT(realloc);
    SLOT(old) = NULL;
    void *block = next(old, bytes);
    return SLOT(block) = block;
}

void free(void *block) {
    NEXT(free);
    // The device's addresses lie above 2^48, and pinned and managed memory from 2^45 on.
    uint64_t words[WORDS] = {(uint64_t)block};
    if ((words[0] >> 48 || words[0] >> 44 == 2) && warpline_forward("warplineFree", words)) return;
    SLOT(block) = NULL;
    next(block);
}

static void leave(void) {
    fflush(stdout);
    _exit(2);
}

static void receive(void *to, size_t bytes) {
    while (bytes > 0) {
        ssize_t got = recv(channel, to, bytes, 0);
        if (got > 0) to = (char *)to + got, bytes -= got;
        else if (got == 0 || errno != EINTR) leave();
    }
}

static void transmit(const void *from, size_t bytes) {
    while (send(channel, from, bytes, MSG_NOSIGNAL) < 0)
        if (errno != EINTR) leave();
}

static void *call_back(void *given) {
    struct command command = *(struct command *)given;
    free(given);
    ((void (*)(uint64_t, uint64_t, uint64_t))command.words[0])(command.words[1], command.words[2], command.words[3]);
    warpline_forward("warplineCalledBack", (uint64_t[WORDS]){0});
    return NULL;
}

// Does as the simulator says until it answers. What it prints is gathered in `text`.
static struct command converse(const struct request *request, char **text, size_t *length) {
    transmit(request, sizeof *request);
    for (;;) {
        struct command command;
        receive(&command, sizeof command);
        uint64_t *words = command.words;
        if (command.kind == SYSTEM_CALL) {
            long result = syscall(words[0], words[1], words[2], words[3], words[4], words[5], words[6]);
            transmit(&result, sizeof result);
        } else if (command.kind == PRINT) {
            if (!(*text = realloc(*text, *length + words[0]))) leave();
            receive(*text + *length, words[0]);
            *length += words[0];
        } else if (command.kind == CALL_BACK) {
            pthread_t thread;
            struct command *copy = malloc(sizeof command);
            if (!copy || pthread_create(&thread, NULL, call_back, memcpy(copy, &command, sizeof command))) leave();
            pthread_detach(thread);
        } else {
            return command;
        }
    }
}

static int exchange(const char *name, const uint64_t *words, void **frames, int depth) {
    if (channel < 0) {
        fprintf(stderr, "warpline: error: the simulator cannot follow a fork, and the new process calls %s\n", name);
        leave();
    }
    struct request request = {.thread = syscall(SYS_gettid)};
    strncpy(request.name, name, sizeof request.name - 1);
    memcpy(request.words, words, sizeof request.words);
    for (int at = 0; at < ROOMS && !strncmp(name, "cudaMemcpy", 10); at++)
        if (SLOT(words[at]) == (void *)words[at]) request.rooms[at] = malloc_usable_size((void *)words[at]);
    // Each frame holds the address after its call.
    for (int at = 0; at < depth; at++) request.frames[at] = (uint64_t)frames[at] - 1 - program_start;
    for (int saved = errno;; usleep(200)) {
        char *text = NULL;
        size_t length = 0;
        pthread_mutex_lock(&lock);
        struct command answer = converse(&request, &text, &length);
        is_guarded = answer.words[1];
        pthread_mutex_unlock(&lock);
        if (text) fwrite(text, 1, length, stdout), free(text);
        if (answer.kind == EXIT) leave();
        if (answer.kind == RETURN) return errno = saved, (int)answer.words[0];
    }
}

int warpline_forward(const char *name, const uint64_t *words) {
    void *frames[FRAMES];
    return exchange(name, words, frames, backtrace(frames, FRAMES));
}

// The simulator either opens the page, so that the access is tried again, or calls it a crash.
static void on_fault(int number, siginfo_t *info, void *context) {
    mcontext_t *registers = &((ucontext_t *)context)->uc_mcontext;
    uint64_t words[WORDS] = {(uint64_t)info->si_addr, 0, (uint64_t)registers};
#ifdef __x86_64__
    words[1] = registers->gregs[REG_ERR] >> 1 & 1;
    words[3] = info->si_code == SI_KERNEL || number == SIGBUS ? REG_RIP * sizeof(greg_t) : 0;
#endif
    void *frames[FRAMES];
    int depth = backtrace(frames, FRAMES);
    // Past this handler and the signal's return lies the access itself, which is no call.
    frames[2] = (char *)frames[2] + 1;
    if (channel < 0 || exchange("warplineFault", words, frames, depth)) {
        fflush(stdout);
        signal(number, SIG_DFL);
        raise(number);
    }
}

// A system call fails on a closed page, where an instruction would fault, so these ask first.
#define ASKING(type, name, writes, bytes, parameters, arguments)                              \
    type name parameters {                                                                    \
        NEXT(name);                                                                           \
        if (is_guarded) warpline_forward("warplineTouch", (uint64_t[WORDS]){(uint64_t)data, bytes, writes}); \
        return next arguments;                                                                \
    }

ASKING(ssize_t, read, 1, size, (int file, void *data, size_t size), (file, data, size))
ASKING(ssize_t, write, 0, size, (int file, const void *data, size_t size), (file, data, size))
ASKING(ssize_t, pread, 1, size, (int file, void *data, size_t size, off_t at), (file, data, size, at))
ASKING(size_t, fread, 1, size * count, (void *data, size_t size, size_t count, FILE *file), (data, size, count, file))
ASKING(size_t, fwrite, 0, size * count, (const void *data, size_t size, size_t count, FILE *file), (data, size, count, file))

static int note_start(struct dl_phdr_info *program, size_t size, void *unused) {
    program_start = program->dlpi_addr;
    return 1;
}

static void drop_link(void) {
    close(channel);
    channel = -1;
    is_guarded = 0;
}

__attribute__((constructor)) static void take_link(void) {
    channel = atoi(getenv("WARPLINE_CHANNEL"));
    fcntl(channel, F_SETFD, FD_CLOEXEC);
    // Programs that this one starts get the environment as the user had it.
    char *others = strchr(getenv("LD_PRELOAD"), ':');
    others ? setenv("LD_PRELOAD", others + 1, 1) : unsetenv("LD_PRELOAD");
    unsetenv("WARPLINE_CHANNEL");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pthread_atfork(NULL, NULL, drop_link);
    dl_iterate_phdr(note_start, NULL);
    warpline_forward("warplineStart", (uint64_t[WORDS]){0});
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
}
