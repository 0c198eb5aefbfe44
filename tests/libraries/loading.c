// What happens before a library is there, and the handles that are handed out once it is.
#include "support.h"

#include <kc_blas.h>
#include <kc_dnn.h>
#include <kc_fft.h>
#include <kc_random.h>
#include <kc_solver.h>
#include <kc_sparse.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

static bool hides_files;

// run.py links this in place of dlopen.
void *__real_dlopen(const char *file, int flags);
void *__wrap_dlopen(const char *file, int flags)
{
    return __real_dlopen(hides_files ? "./absent.so" : file, flags);
}

static kc_status multiply(void)
{
    kc_slice(float) x = kc_alloc(float, 3, 1);
    return kc_gemm(1, kc_sub(x, 0, 1), kc_sub(x, 1, 1), 0, kc_sub(x, 2, 1), KC_TRANSPOSE_NONE);
}

// The file is no library, so that the error shows that it was found.
static void test_python_packages(void)
{
    begin_case("a library among Python's packages");
    static const char *const folders[] = {"bin",    "lib",  "python3.12", "site-packages",
                                          "nvidia", "cu13", "lib"};
    char home[PATH_MAX], path[2 * PATH_MAX];
    EXPECT(getcwd(home, sizeof home) && mkdir(folders[0], 0700) == 0);
    for (int i = 1; i < COUNT_OF(folders); i++)
        EXPECT(mkdir(folders[i], 0700) == 0 && chdir(folders[i]) == 0);
    FILE *file = fopen("libunusual.so.1", "w");
    EXPECT(file && fclose(file) == 0 && chdir(home) == 0);
    snprintf(path, sizeof path, "/absent::%s/bin", home);
    setenv("PATH", path, true);
    setenv("KC_CUFFT", "libunusual.so.1", true);
    kc_slice(kc_float2) x = kc_alloc(kc_float2, 2);
    EXPECT_ERROR(kc_fft(x, x, 1), KC_ERROR_LIBRARY,
                 "nvidia/cu13/lib/libunusual.so.1: file too short");
}

// A failure is not remembered, so a program may mend its setting and try again.
static void test_missing(const char *variable, const char *message, const char *last_file)
{
    begin_case("a library that is missing");
    char *setting = strdup(getenv(variable) ? getenv(variable) : "");
    unsetenv(variable);
    hides_files = true;
    EXPECT_ERROR(multiply(), KC_ERROR_LIBRARY, message);
    EXPECT(strstr(kc_error_message(), last_file));
    hides_files = false;
    setenv(variable, "none", true);
    EXPECT_ERROR(multiply(), KC_ERROR_LIBRARY, " is none");
    setenv(variable, "./absent.so", true);
    EXPECT_ERROR(multiply(), KC_ERROR_LIBRARY, "; tried ./absent.so");
    setenv(variable, "libm.so.6", true);
    EXPECT_ERROR(multiply(), KC_ERROR_LIBRARY, "tried libm.so.6 (which has no ");
    FILE *broken = fopen("broken.so", "w");
    EXPECT(broken && fputs("not a library", broken) >= 0 && fclose(broken) == 0);
    setenv(variable, "./broken.so", true);
    EXPECT_ERROR(multiply(), KC_ERROR_LIBRARY, "file too short");
    remove("broken.so");
    setenv(variable, setting, true);
    free(setting);
    EXPECT(multiply() == KC_OK);
}

#define TEST_HANDLE(function, has_stream)                           \
    do {                                                            \
        begin_case(#function);                                      \
        if (is_on_cpu()) {                                          \
            EXPECT_ERROR(EXPECT(!function()), KC_ERROR_UNSUPPORTED, \
                         #function ": this call has no CPU form");  \
            break;                                                  \
        }                                                           \
        const void *first = function();                             \
        kc_stream_use(other);                                       \
        EXPECT(first != NULL && function() != NULL);                \
        EXPECT(!(has_stream) || function() != first);               \
        kc_stream_use(NULL);                                        \
        EXPECT(function() == first);                                \
    } while (0)

int main(void)
{
    begin_tests();
    if (is_on_cpu())
        test_missing(
            "KC_BLAS",
            "kc_gemm: BLAS cannot be loaded (KC_BLAS names its file); tried libopenblas.so.0",
            ", libmkl_rt.so.2");
    else
        test_missing(
            "KC_CUBLAS",
            "kc_gemm: cuBLAS cannot be loaded (KC_CUBLAS names its file); tried libcublas.so.1",
            "/lib/libcublas.so.12");
    kc_stream other = kc_stream_new();
    TEST_HANDLE(kc_cublas_handle, true);
    TEST_HANDLE(kc_cublaslt_handle, false); // cuBLASLt may give all callers the same
    TEST_HANDLE(kc_curand_handle, true);
    TEST_HANDLE(kc_cudnn_handle, true);
    TEST_HANDLE(kc_cusparse_handle, true);
    TEST_HANDLE(kc_cusolver_handle, true);
    if (!is_on_cpu())
        test_python_packages();
    return end_tests();
}
