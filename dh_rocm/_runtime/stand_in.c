/*
 * A stand-in for the kernel's AMD GPU driver, KFD, inside one process. stand_in.py compiles it and puts it in LD_PRELOAD.
 *
 * The HIP runtime starts on it unchanged, loads device code, and sends it work. "GPU memory" is a sparse file in RAM,
 * and each packet of work is marked as done. No kernel is executed, and no real GPU is opened.
 *
 *   DH_ROCM_STAND_IN       the folder that takes the place of the driver's topology in /sys
 *   DH_ROCM_REGISTRATIONS  if set, a folder in which each process lists the kernels that it registers
 */
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE /* it defines open() itself */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The function that this file's function of the same name hides. */
#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define ALIAS_OF(name) __attribute__((alias(#name)))
#define UNUSED __attribute__((unused))

/* The loader looks for this name, and does not start the runtime without it. */
const int dh_rocm_stand_in = 1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int fail(int error)
{
    errno = error;
    return -1;
}

#define NANOSECONDS_A_SECOND 1000000000ull

static uint64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NANOSECONDS_A_SECOND + now.tv_nsec;
}

/* ---- GPU memory ----
 * /dev/kfd and the render nodes are all one file in RAM. The runtime maps it at the offsets that it is given. */

#define PAGE ((uint64_t)sysconf(_SC_PAGESIZE))
#define DOORBELLS_SIZE (1 << 20) /* at offset 0. The runtime rings them, and nothing listens. */

static int memory = -1;
static uint64_t memory_size;

static void forget_parent(void);

static int open_device(void)
{
    pthread_mutex_lock(&lock);
    if (memory < 0) {
        pthread_atfork(NULL, NULL, forget_parent);
        memory = memfd_create("dh-rocm-stand-in", MFD_CLOEXEC);
        memory_size = DOORBELLS_SIZE;
    }
    int device = ftruncate(memory, memory_size) ? -1 : fcntl(memory, F_DUPFD_CLOEXEC, 0);
    pthread_mutex_unlock(&lock);
    return device;
}

static bool is_device(int descriptor)
{
    struct stat ours, theirs;
    return !fstat(memory, &ours) && !fstat(descriptor, &theirs) && ours.st_dev == theirs.st_dev &&
           ours.st_ino == theirs.st_ino;
}

/* The handle holds the first page and the number of pages, so nothing else has to remember them. */
static int allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *request)
{
    uint64_t pages = (request->size + PAGE - 1) / PAGE;
    if (ftruncate(memory, memory_size + pages * PAGE))
        return fail(ENOMEM);
    request->mmap_offset = memory_size;
    request->handle = memory_size / PAGE << 28 | pages;
    memory_size += pages * PAGE;
    return 0;
}

static int release(const struct kfd_ioctl_free_memory_of_gpu_args *request)
{
    uint64_t first_page = request->handle >> 28, pages = request->handle & ((1 << 28) - 1);
    return fallocate(memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, first_page * PAGE, pages * PAGE);
}

/* ---- Queues ----
 * A queue is a ring of packets in HSA's format, AQL. A thread marks each packet as done, because the runtime waits for
 * some even while it only loads code: a cache flush, or one of its own copy kernels. */

#define MOST_QUEUES 1024
#define PACKET_IS_INVALID 1

struct hsa_signal {
    int64_t kind, value, event[2];
    uint64_t start_time, end_time;
};

struct packet {
    uint8_t type, body[55];
    struct hsa_signal *completion;
};

static struct queue {
    struct packet *ring; /* NULL if this place is free */
    uint64_t length, *packets_read, *packets_written;
} queues[MOST_QUEUES];
static bool has_thread;

static void finish_packets(struct queue *queue)
{
    while (*queue->packets_read < __atomic_load_n(queue->packets_written, __ATOMIC_ACQUIRE)) {
        struct packet *packet = &queue->ring[*queue->packets_read % queue->length];
        if (__atomic_load_n(&packet->type, __ATOMIC_ACQUIRE) == PACKET_IS_INVALID)
            return; /* its place is taken, and it is still being written */
        struct hsa_signal *completion = packet->completion;
        packet->type = PACKET_IS_INVALID;
        __atomic_add_fetch(queue->packets_read, 1, __ATOMIC_RELEASE);
        if (completion) {
            completion->start_time = nanoseconds();
            completion->end_time = completion->start_time + 1;
            __atomic_sub_fetch(&completion->value, 1, __ATOMIC_RELEASE);
        }
    }
}

static void *watch_queues(void *argument UNUSED)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL); /* signals are for the program's own threads */
    while (true) {
        pthread_mutex_lock(&lock);
        for (struct queue *queue = queues; queue < queues + MOST_QUEUES; queue++)
            if (queue->ring)
                finish_packets(queue);
        pthread_mutex_unlock(&lock);
        usleep(100);
    }
    return NULL;
}

/* With no interrupt to wake it, the runtime's own thread learns of finished work late. HIP 7 crashes if that thread is
 * still tidying up when the program exits. */
static void let_runtime_catch_up(void)
{
    usleep(20000);
}

static int create_queue(struct kfd_ioctl_create_queue_args *request)
{
    unsigned id = 0;
    while (id < MOST_QUEUES && queues[id].ring)
        id++;
    pthread_t thread;
    if (!has_thread && !pthread_create(&thread, NULL, watch_queues, NULL)) {
        has_thread = true;
        atexit(let_runtime_catch_up);
    }
    if (!has_thread || id == MOST_QUEUES || request->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL)
        return fail(ENOMEM);
    queues[id] = (struct queue){
        .ring = (struct packet *)request->ring_base_address,
        .length = request->ring_size / sizeof(struct packet),
        .packets_read = (uint64_t *)request->read_pointer_address,
        .packets_written = (uint64_t *)request->write_pointer_address,
    };
    request->queue_id = id;
    request->doorbell_offset = 0;
    return 0;
}

/* After fork(), the child starts the runtime anew, as with the real driver. */
static void forget_parent(void)
{
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    memory = -1;
    has_thread = false;
    memset(queues, 0, sizeof queues);
}

/* ---- Files ---- */

static const char *after(const char *prefix, const char *path)
{
    return path && !strncmp(path, prefix, strlen(prefix)) ? path + strlen(prefix) : NULL;
}

/* The path to open in place of `path`. A real GPU's device gets one that does not exist. */
static const char *redirected(const char *path, char buffer[PATH_MAX])
{
    const char *folder = getenv("DH_ROCM_STAND_IN");
    const char *rest = after("/sys/devices/virtual/kfd/kfd/topology", path) ?: after("/sys/class/kfd/kfd/topology", path);
    /* rocminfo asks one of these whether the driver is loaded. */
    if (after("/sys/module/amdgpu/initstate", path) || after("/proc/modules", path))
        rest = strrchr(path, '/');
    if (after("/dev/kfd", path) || after("/dev/dri/", path) || (rest && !folder))
        return "";
    if (!rest)
        return path;
    snprintf(buffer, PATH_MAX, "%s%s", folder, rest);
    return buffer;
}

static int open_file(int folder, const char *path, int flags, mode_t mode)
{
    char buffer[PATH_MAX];
    if (after("/dev/kfd", path) || after("/dev/dri/renderD", path))
        return open_device();
    return REAL(openat)(folder, redirected(path, buffer), flags, mode);
}

int openat(int folder, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    return open_file(folder, path, flags, mode);
}

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    return open_file(AT_FDCWD, path, flags, mode);
}

/* What _FORTIFY_SOURCE makes of a call to open() or openat(). */
int __open_2(const char *path, int flags)
{
    return open_file(AT_FDCWD, path, flags, 0);
}

int __openat_2(int folder, const char *path, int flags)
{
    return open_file(folder, path, flags, 0);
}

FILE *fopen(const char *path, const char *mode)
{
    char buffer[PATH_MAX];
    return REAL(fopen)(redirected(path, buffer), mode);
}

DIR *opendir(const char *path)
{
    char buffer[PATH_MAX];
    return REAL(opendir)(redirected(path, buffer));
}

/* ROCm exists only where offsets have 64 bits anyway. */
int open64(const char *, int, ...) ALIAS_OF(open);
int openat64(int, const char *, int, ...) ALIAS_OF(openat);
int __open64_2(const char *, int) ALIAS_OF(__open_2);
int __openat64_2(int, const char *, int) ALIAS_OF(__openat_2);
FILE *fopen64(const char *, const char *) ALIAS_OF(fopen);

/* ---- The driver's requests ---- */

#define AVAILABLE_MEMORY 0x23 /* Linux 6.1's header lacks it */

/* From the topology, where node 0 is the CPU. 0 if there is no such node. */
static unsigned gpu_id(unsigned node)
{
    char path[100];
    snprintf(path, sizeof path, "/sys/class/kfd/kfd/topology/nodes/%u/gpu_id", node);
    unsigned id = 0;
    FILE *file = fopen(path, "re");
    if (file && fscanf(file, "%u", &id) != 1)
        id = 0;
    if (file)
        fclose(file);
    return id;
}

/* The ranges of addresses that each GPU uses. */
static int list_apertures(struct kfd_ioctl_get_process_apertures_new_args *request)
{
    struct kfd_process_device_apertures *list = (void *)request->kfd_process_device_apertures_ptr;
    unsigned count = 0;
    for (unsigned id; (id = gpu_id(count + 1)); count++)
        if (count < request->num_of_nodes)
            list[count] = (struct kfd_process_device_apertures){
                .lds_base = 1ull << 48,
                .lds_limit = (1ull << 48) + UINT32_MAX,
                .scratch_base = 2ull << 48,
                .scratch_limit = (2ull << 48) + UINT32_MAX,
                .gpuvm_base = 1 << 24,
                .gpuvm_limit = (1ull << 47) - 1,
                .gpu_id = id,
            };
    request->num_of_nodes = count;
    return 0;
}

static int read_clocks(struct kfd_ioctl_get_clock_counters_args *request)
{
    request->system_clock_freq = NANOSECONDS_A_SECOND;
    request->gpu_clock_counter = request->cpu_clock_counter = request->system_clock_counter = nanoseconds();
    return 0;
}

static int create_event(struct kfd_ioctl_create_event_args *request)
{
    static uint32_t last_id;
    request->event_id = request->event_trigger_data = ++last_id;
    request->event_slot_index = last_id % KFD_SIGNAL_EVENT_LIMIT;
    return 0;
}

/* No event is ever raised. After each timeout, the runtime looks at its signals again. */
static int wait_for_events(struct kfd_ioctl_wait_events_args *request)
{
    usleep(500);
    request->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
    return 0;
}

static int answer(unsigned number, void *argument)
{
    switch (number) {
    case _IOC_NR(AMDKFD_IOC_GET_VERSION):
        *(struct kfd_ioctl_get_version_args *)argument = (struct kfd_ioctl_get_version_args){1, 11};
        return 0;
    case _IOC_NR(AMDKFD_IOC_GET_PROCESS_APERTURES_NEW):
        return list_apertures(argument);
    case _IOC_NR(AMDKFD_IOC_GET_CLOCK_COUNTERS):
        return read_clocks(argument);
    case _IOC_NR(AMDKFD_IOC_SET_XNACK_MODE): {
        struct kfd_ioctl_set_xnack_mode_args *request = argument;
        request->xnack_enabled = request->xnack_enabled > 0; /* either mode is granted; -1 asks for the default */
        return 0;
    }
    case AVAILABLE_MEMORY:
        *(uint64_t *)argument = 16ull << 30;
        return 0;
    case _IOC_NR(AMDKFD_IOC_ALLOC_MEMORY_OF_GPU):
        return allocate(argument);
    case _IOC_NR(AMDKFD_IOC_FREE_MEMORY_OF_GPU):
        return release(argument);
    case _IOC_NR(AMDKFD_IOC_MAP_MEMORY_TO_GPU): {
        struct kfd_ioctl_map_memory_to_gpu_args *request = argument;
        request->n_success = request->n_devices;
        return 0;
    }
    case _IOC_NR(AMDKFD_IOC_UNMAP_MEMORY_FROM_GPU): {
        struct kfd_ioctl_unmap_memory_from_gpu_args *request = argument;
        request->n_success = request->n_devices;
        return 0;
    }
    case _IOC_NR(AMDKFD_IOC_CREATE_EVENT):
        return create_event(argument);
    case _IOC_NR(AMDKFD_IOC_CREATE_QUEUE):
        return create_queue(argument);
    case _IOC_NR(AMDKFD_IOC_DESTROY_QUEUE):
        queues[((struct kfd_ioctl_destroy_queue_args *)argument)->queue_id % MOST_QUEUES].ring = NULL;
        return 0;
    default:
        return 0; /* the others only have to succeed */
    }
}

int ioctl(int descriptor, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (_IOC_TYPE(request) != AMDKFD_IOCTL_BASE || !is_device(descriptor))
        return REAL(ioctl)(descriptor, request, argument);
    if (_IOC_NR(request) == _IOC_NR(AMDKFD_IOC_WAIT_EVENTS))
        return wait_for_events(argument);
    pthread_mutex_lock(&lock);
    int result = answer(_IOC_NR(request), argument);
    pthread_mutex_unlock(&lock);
    return result;
}

/* ---- libdrm ----
 * The runtime asks it for a GPU's name and little else. */

int drmOpenRender(int minor UNUSED)
{
    return open_device();
}

int amdgpu_device_initialize(int descriptor, uint32_t *major, uint32_t *minor, void **device)
{
    *major = 3;
    *minor = 57;
    *device = &memory;
    return is_device(descriptor) ? 0 : -ENODEV;
}

int amdgpu_device_deinitialize(void *device UNUSED)
{
    return 0;
}

int amdgpu_device_get_fd(void *device UNUSED)
{
    return memory;
}

const char *amdgpu_get_marketing_name(void *device UNUSED)
{
    return "dh-rocm stand-in GPU";
}

int amdgpu_query_gpu_info(void *device UNUSED, void *information)
{
    memset(information, 0, 128); /* the start of struct amdgpu_gpu_info, with the chip's family and revision */
    return 0;
}

/* ---- Registrations ----
 * At start-up, each HIP source file of a program registers its bundle of device code, and then its kernels by name.
 * To ask the runtime about a kernel that has no code would abort the program. So they are only written down, as records
 * of fields that end in NUL, and simulation.py has them loaded afterwards. */

struct bundle_wrapper {
    uint32_t magic, version;
    const void *bundle;
};

/* Where an address is in the file that it was mapped from. */
struct place {
    uintptr_t address, offset;
    const char *file; /* empty for the program itself */
};

void *__hipRegisterFatBinary(const struct bundle_wrapper *);
void __hipRegisterFunction(void *, void *, char *, const char *, unsigned, void *, void *, void *, void *, void *);

static __thread __typeof__(&__hipRegisterFunction) real_register_function;

static int find_place(struct dl_phdr_info *object, size_t size UNUSED, void *argument)
{
    struct place *place = argument;
    for (const ElfW(Phdr) *segment = object->dlpi_phdr; segment < object->dlpi_phdr + object->dlpi_phnum; segment++) {
        uintptr_t within = place->address - object->dlpi_addr - segment->p_vaddr;
        if (segment->p_type == PT_LOAD && within < segment->p_memsz) {
            place->file = object->dlpi_name;
            place->offset = segment->p_offset + within;
            return true;
        }
    }
    return false;
}

static struct place place_of(const void *address)
{
    struct place place = {.address = (uintptr_t)address, .file = "?"};
    dl_iterate_phdr(find_place, &place);
    return place;
}

/* A library that dlopen() has loaded may have a runtime that only it can see. */
static void *runtimes_function(const char *name, const void *callers_address)
{
    void *function = dlsym(RTLD_NEXT, name);
    void *caller = function ? NULL : dlopen(place_of(callers_address).file, RTLD_LAZY | RTLD_NOLOAD);
    if (caller) {
        function = dlsym(caller, name);
        dlclose(caller);
    }
    if (!function) {
        fprintf(stderr, "dh-rocm simulate: undefined symbol %s: no HIP runtime is linked\n", name);
        _exit(127); /* as the dynamic loader would have */
    }
    return function;
}

/* The file is opened for each record, since the program may close any descriptor. */
__attribute__((format(printf, 1, 2))) static void write_record(const char *format, ...)
{
    const char *folder = getenv("DH_ROCM_REGISTRATIONS");
    if (!folder)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%d", folder, getpid());
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    va_list fields;
    va_start(fields, format);
    vdprintf(file, format, fields);
    va_end(fields);
    close(file);
}

void *__hipRegisterFatBinary(const struct bundle_wrapper *wrapper)
{
    __typeof__(&__hipRegisterFatBinary) real = runtimes_function("__hipRegisterFatBinary", wrapper);
    real_register_function = runtimes_function("__hipRegisterFunction", wrapper);
    void *unit = real(wrapper);

    /* The command may have set variables that hide a GPU from this process, or make it pass for another. */
    for (char **variable = environ; variable && *variable; variable++)
        if (after("HSA_", *variable) || after("AMD_COMGR_", *variable) || strstr(*variable, "_VISIBLE_DEVICES="))
            write_record("variable%c%s%c", 0, *variable, 0);
    struct place bundle = place_of(wrapper->bundle);
    const char *name = *bundle.file ? bundle.file : "/proc/self/exe";
    char file[PATH_MAX] = "", runtime[PATH_MAX] = "";
    struct stat status = {0};
    if (!realpath(name, file) || stat(name, &status))
        snprintf(file, sizeof file, "%s", name);
    if (!realpath(place_of(real).file, runtime))
        runtime[0] = '\0';
    write_record("unit%c%p%c%s%c%ju%c%jd%c%jd%09ld%c%s%c", 0, unit, 0, file, 0, (uintmax_t)bundle.offset, 0,
                 (intmax_t)status.st_size, 0, (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec, 0, runtime, 0);
    return unit;
}

void __hipRegisterFunction(void *unit, void *handle, char *host_name, const char *name, unsigned thread_limit,
                           void *thread, void *block, void *block_size, void *grid_size, void *warp_size)
{
    write_record("kernel%c%p%c%s%c", 0, unit, 0, name, 0);
    if (!real_register_function)
        real_register_function = runtimes_function("__hipRegisterFunction", name);
    real_register_function(unit, handle, host_name, name, thread_limit, thread, block, block_size, grid_size, warp_size);
}
