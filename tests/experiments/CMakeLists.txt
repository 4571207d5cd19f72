gridmark_test(code SOURCES code_test.cc DEPS gridmark_code gridmark_cuda_headers)
