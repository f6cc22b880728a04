/* Stands in for libcuda, to check how the bindings pass our arguments. Its memory is the host's,
 * and its kernel stores the launch's sizes and second argument where the first one points. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static int version = 13000, most_shared;

static int nothing(void) { return 0; }
static int get_version(int *found) { return *found = version, 0; }
static int get_device(int *device) { return *device = 0, 0; }
static int get_handle(void **handle) { return *handle = &version, 0; }
static int allocate(void **block, size_t size) { return (*block = malloc(size)) ? 0 : 2; }
static int release(void *block) { return free(block), 0; }
static int copy(void *to, const void *from, size_t size) { return memcpy(to, from, size), 0; }
static int clear(void *block, unsigned char x, size_t size) { return memset(block, x, size), 0; }
static int get_memory(size_t *spare, size_t *all) { return *spare = 1000, *all = 2000, 0; }
static int set_attribute(void *, int name, int value) { return most_shared = value, name != 8; }

static int get_attribute(int *value, int name)
{
    *value = name == 16 ? 132 : name == 97 ? 232448 : name == 75 ? 9 : 0;
    return 0;
}

static int load(void **module, const char *image)
{
    return memcmp(image, "\177ELF", 4) ? 200 : get_handle(module);
}

static int get_function(void **function, void *, const char *name)
{
    return strcmp(name, "ql_kernel") ? 500 : get_handle(function);
}

static int occupancy(int *blocks, void *, int threads, size_t shared)
{
    return *blocks = most_shared / (int)shared + threads, 0;
}

static int launch(void *, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                  unsigned shared, void *, void **arguments)
{
    uint64_t found[] = {blocks, threads, shared, *(uint64_t *)arguments[1]};
    return copy(*(void **)arguments[0], found, sizeof found);
}

int cuGetProcAddress_v2(const char *name, void **function)
{
    static const struct {
        const char *name;
        void *function;
    } known[] = {
        {"cuInit", nothing}, {"cuDriverGetVersion", get_version}, {"cuDeviceGet", get_device},
        {"cuDevicePrimaryCtxRetain", get_handle}, {"cuCtxSetCurrent", nothing},
        {"cuDeviceGetAttribute", get_attribute}, {"cuMemGetInfo", get_memory},
        {"cuMemAlloc", allocate}, {"cuMemFree", release}, {"cuMemsetD8", clear},
        {"cuMemcpyHtoD", copy}, {"cuMemcpyDtoH", copy}, {"cuModuleLoadData", load},
        {"cuModuleGetFunction", get_function}, {"cuFuncSetAttribute", set_attribute},
        {"cuOccupancyMaxActiveBlocksPerMultiprocessor", occupancy}, {"cuLaunchKernel", launch},
        {"cuStreamCreate", get_handle}, {"cuStreamSynchronize", nothing},
        {"cuStreamDestroy", nothing},
    };
    *function = NULL;
    for (size_t k = 0; k < sizeof known / sizeof *known; k++)
        if (!strcmp(name, known[k].name))
            *function = known[k].function;
    return 0;
}
