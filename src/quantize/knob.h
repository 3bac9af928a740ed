#pragma once
#include <cstdlib>
#include <map>
namespace hone {
inline double knob(const char* name, double absent) { thread_local std::map<const char*,double> m; auto [e,n]=m.try_emplace(name,absent); if(n) if(const char* v=std::getenv(name)) e->second=std::atof(v); return e->second; }
}
