kernels = [
  'build_info',
  'chebyshev',
  'communities',
  'dempster',
  'elastic_net',
  'fisher',
  'focal',
  'greatest',
  'lloyd',
  'local_gram',
  'merging',
  'neighbors',
  'own_stress',
  'pairwise',
  'separation',
  'sharing',
  'softmax',
  'together',
]

checked = get_option('bounds_checks').to_string('True', 'False')

# Cython's memoryview code is most of a small module, so it is compiled once and shared.
shared = custom_target(
  output: '_cyutility.c',
  command: [meson.get_compiler('cython').cmd_array(), '-3', '--generate-shared=@OUTPUT@'],
)
py.extension_module(
  '_cyutility',
  shared,
  limited_api: '3.11',
  subdir: 'srmvec/_kernels',
  install: true,
)

py.install_sources('__init__.py', subdir: 'srmvec/_kernels')
foreach name : kernels
  py.extension_module(
    name,
    name + '.pyx',
    cython_args: [
      '--shared=srmvec._kernels._cyutility',
      '-Xboundscheck=' + checked,
      '-Xwraparound=False',
      '-Xinitializedcheck=' + checked,
      '-Xcdivision=True',
    ],
    dependencies: openmp,
    limited_api: '3.11',
    subdir: 'srmvec/_kernels',
    install: true,
  )
  py.install_sources(name + '.pyi', subdir: 'srmvec/_kernels')
endforeach
