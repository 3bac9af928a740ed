# cmake -DFOLDER=... -DOUTPUT=... -P: writes a number that changes with any C++ file of the folder.
file(GLOB_RECURSE files ${FOLDER}/*.cc ${FOLDER}/*.h)
foreach(path IN LISTS files)
  file(SHA1 ${path} own)
  string(SHA1 digest "${digest}${own}")
endforeach()
string(SUBSTRING ${digest} 0 16 digest)
file(WRITE ${OUTPUT} "0x${digest}\n")
