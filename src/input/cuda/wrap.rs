//! Makes a kernel for code that was posted without one.

use std::ops::Range;

use super::outline::{self, Function, Outline, Parameter};

/// Holds the kernel, so that it can have the name of the function that it calls.
pub const NAMESPACE: &str = "ptxray";
pub const BODY_KERNEL: &str = "posted";

const DEVICE_WORDS: [&str; 5] =
    ["threadIdx", "blockIdx", "blockDim", "__syncthreads", "__shared__"];
/// By convention, a parameter with one of these names is the thread's index in its block.
const THREAD_NAMES: [&str; 6] = ["tid", "tx", "thid", "thread", "threadid", "thread_id"];
const THREAD_IN_GRID: &str = "blockIdx.x * blockDim.x + threadIdx.x";

/// The statements outside any function, if they are device code.
pub fn bare_body(outline: &Outline) -> Option<Range<usize>> {
    let after_functions = outline.functions().filter(|function| function.is("__device__")).last();
    let from = after_functions.map_or(0, |function| function.range.end);
    let statements: Vec<_> = outline.statements().filter(|range| range.start >= from).collect();
    let body = statements.first()?.start..statements.last()?.end;
    let code = &outline.code[body.clone()];
    DEVICE_WORDS.iter().any(|word| outline::mentions(code, word)).then_some(body)
}

/// The `__device__` function that the user named, else the last one, which no other can call.
pub fn outermost_function<'a>(outline: &'a Outline, wanted: &[String]) -> Option<Function<'a>> {
    let functions = || outline.functions().filter(|f| f.is("__device__") && !f.name.is_empty());
    let is_wanted = |f: &Function| wanted.iter().any(|name| name.split('<').next() == Some(f.name));
    functions().find(is_wanted).or_else(|| functions().last())
}

/// Each thread has its own element for the result and for each reference.
pub fn kernel_calling(function: &Function) -> String {
    let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
    for (index, parameter) in function.parameters().into_iter().enumerate() {
        let (name, declaration) = match parameter.name {
            Some(name) => (name.to_owned(), parameter.declaration.to_owned()),
            None => (format!("arg{index}"), format!("{} arg{index}", parameter.declaration)),
        };
        if declaration.contains('&') {
            parameters.push(declaration.replacen('&', "*", 1));
            arguments.push(format!("{name}[{THREAD_IN_GRID}]"));
        } else if is_thread(&name) {
            arguments.push("threadIdx.x".to_owned());
        } else {
            parameters.push(declaration);
            arguments.push(name);
        }
    }
    let name = function.name;
    let (template, callee) = match function.template_parameters() {
        Some(list) => {
            let names: Vec<&str> =
                outline::parameters(list).iter().filter_map(|p| p.name).collect();
            (format!("template <{list}> "), format!("::{name}<{}>", names.join(", ")))
        }
        None => (String::new(), format!("::{name}")),
    };
    let mut body = format!("{callee}({});", arguments.join(", "));
    if has_result(function) {
        parameters.push("void* ptxray_out".to_owned());
        body = format!(
            "auto ptxray_value = {body} ((decltype(ptxray_value)*)ptxray_out)[{THREAD_IN_GRID}] = ptxray_value;"
        );
    }
    let parameters = parameters.join(", ");
    format!(
        "namespace {NAMESPACE} {{ {template}__global__ void {name}({parameters}) {{ {body} }} }}\n"
    )
}

/// Those of [`kernel_calling`]'s kernel.
pub fn parameter_names(function: &Function) -> Vec<String> {
    let kept = |(index, Parameter { declaration, name }): (usize, Parameter)| {
        let name = name.map_or_else(|| format!("arg{index}"), str::to_owned);
        (declaration.contains('&') || !is_thread(&name)).then_some(name)
    };
    let own = function.parameters().into_iter().enumerate().filter_map(kept);
    own.chain(has_result(function).then(|| "result".to_owned())).collect()
}

fn is_thread(parameter: &str) -> bool {
    THREAD_NAMES.contains(&&*parameter.to_ascii_lowercase())
}

fn has_result(function: &Function) -> bool {
    !function.is("void") || function.head.contains('*')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_function_gets_a_kernel_of_its_own_name() {
        let outline = Outline::of(
            "__device__ int helper() { return 1; }\n\
             template <int N> __device__ void fold(volatile int* s, int tid, float& best) {}",
        );
        assert_eq!(
            kernel_calling(&outermost_function(&outline, &[]).unwrap()),
            "namespace ptxray { template <int N> __global__ void fold(volatile int* s, float* best) \
             { ::fold<N>(s, threadIdx.x, best[blockIdx.x * blockDim.x + threadIdx.x]); } }\n"
        );
        let named = outermost_function(&outline, &["helper".to_owned()]).unwrap();
        assert!(kernel_calling(&named).contains("helper(void* ptxray_out)"));
    }

    #[test]
    fn only_device_statements_are_a_body() {
        let text = "struct P { int x; };\n__shared__ int s[4];\nif (a) { s[0] = 1; }\n// end";
        let body = bare_body(&Outline::of(text)).unwrap();
        assert_eq!(&text[body], "__shared__ int s[4];\nif (a) { s[0] = 1; }");
        assert_eq!(bare_body(&Outline::of("int total = 0;")), None);
    }
}
