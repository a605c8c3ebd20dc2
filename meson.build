project(
  'srmvec',
  'c',
  'cython',
  meson_version: '>=1.5',
  default_options: ['buildtype=release', 'c_std=c11'],
)

py = import('python').find_installation(pure: false)
cc = meson.get_compiler('c')
openmp = dependency('openmp', language: 'c', required: get_option('openmp'))

# Leaf loops are compiled twice and chosen at load time, so one wheel suits every x86-64 CPU.
# Clang 14 accepts the attribute but gives wrong results, so only GCC is trusted with it.
clones = '__attribute__((target_clones("avx2", "default")))'
probe = clones + ' static int f(int x) { return x; } int main(void) { return f(0); }'
if cc.get_id() == 'gcc' and cc.links(probe, name: 'target_clones', werror: true)
  add_project_arguments('-DSRMVEC_HAS_CLONES', language: 'c')
endif
# These let GCC vectorise loops that compare floats, and short inner loops. They change no result.
vectorising = ['-fno-trapping-math', '-fno-loop-unroll-and-jam']
add_project_arguments(cc.get_supported_arguments(vectorising), language: 'c')

install_subdir('srmvec', install_dir: py.get_install_dir(), exclude_directories: '_kernels')
subdir('srmvec/_kernels')
