//! The launch flags: a short syntax for buffers and arguments, laid over a plan.

use std::str::FromStr;

use super::{Argument, BufferPlan, Extent, Fill, LaunchPlan, Number, Plan};
use crate::error::{Error, Result};

/// What the flags say. Each part that is given replaces that of the launch file.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub kernel: Option<String>,
    pub grid: Option<Extent>,
    pub block: Option<Extent>,
    pub cluster: Option<Extent>,
    pub shared: Option<u32>,
    pub cooperative: bool,
    pub fmad: bool,
    pub args: Vec<ShortArgument>,
    pub buffers: Vec<NamedBuffer>,
    pub globals: Vec<NamedBuffer>,
}

/// An argument, or a buffer that is made on the spot.
#[derive(Clone, Debug, PartialEq)]
pub enum ShortArgument {
    Plain(Argument),
    Unnamed(BufferPlan),
    Named(NamedBuffer),
    /// `NAME=NUMBER`, for the parameter of that name, wherever it stands.
    ByName(String, Argument),
}

/// `NAME=TYPE[LEN]=FILL` or `NAME=FILE.npy`.
#[derive(Clone, Debug, PartialEq)]
pub struct NamedBuffer {
    pub name: String,
    pub plan: BufferPlan,
}

impl Overrides {
    /// Whether the flags start a launch of their own, rather than adjust one.
    pub fn describe_a_launch(&self) -> bool {
        self.kernel.is_some() || self.gives_arguments_in_order()
    }

    pub fn gives_arguments_in_order(&self) -> bool {
        self.by_name().count() < self.args.len()
    }

    pub fn by_name(&self) -> impl Iterator<Item = (&str, &Argument)> {
        self.args.iter().filter_map(|arg| match arg {
            ShortArgument::ByName(name, value) => Some((name.as_str(), value)),
            _ => None,
        })
    }

    pub fn apply(&self, plan: &mut Plan) -> Result<()> {
        if plan.launches.len() > 1 && (self.kernel.is_some() || !self.args.is_empty()) {
            let count = plan.launches.len();
            return Err(Error::new(format!(
                "`--kernel` and `--arg` change one launch, and the launch file has {count}"
            ))
            .with_help("`--buffer` and the size flags work on any launch file"));
        }
        plan.fmad |= self.fmad;
        for buffer in &self.buffers {
            add_buffer(plan, &buffer.name, &buffer.plan);
        }
        for NamedBuffer { name, plan: global } in &self.globals {
            plan.set_global(name, global.clone());
        }
        let args: Vec<Argument> = self
            .args
            .iter()
            .enumerate()
            .filter_map(|(index, arg)| arg.add_to(plan, index))
            .collect();
        if plan.launches.is_empty() {
            let flags_launch = self.describe_a_launch() || self.block.is_some();
            if let Some(file) = plan.origin.name().filter(|_| !flags_launch) {
                return Err(Error::new(format!("`{file}` has no `[[launch]]`")));
            }
            plan.launches.push(LaunchPlan::default());
        }
        for (index, launch) in plan.launches.iter_mut().enumerate() {
            for key in self.replace_in(launch, &args) {
                plan.origin.mark_replaced(&["launch", &index.to_string(), key]);
            }
        }
        Ok(())
    }

    /// Returns the keys that it replaced.
    fn replace_in(&self, launch: &mut LaunchPlan, args: &[Argument]) -> Vec<&'static str> {
        fn replace<T: Clone>(old: &mut Option<T>, new: &Option<T>) -> bool {
            *old = new.clone().or(old.take());
            new.is_some()
        }
        launch.cooperative |= self.cooperative;
        if !args.is_empty() {
            launch.args = args.to_vec();
        }
        let keys = [
            ("kernel", replace(&mut launch.kernel, &self.kernel)),
            ("grid", replace(&mut launch.grid, &self.grid)),
            ("block", replace(&mut launch.block, &self.block)),
            ("cluster", replace(&mut launch.cluster, &self.cluster)),
            ("shared", replace(&mut launch.shared, &self.shared)),
            ("args", !self.args.is_empty()),
        ];
        keys.into_iter().filter_map(|(key, replaced)| replaced.then_some(key)).collect()
    }
}

fn add_buffer(plan: &mut Plan, name: &str, buffer: &BufferPlan) -> Argument {
    plan.set_buffer(name, buffer.clone());
    Argument::Name { name: name.to_owned(), offset: 0 }
}

impl ShortArgument {
    fn add_to(&self, plan: &mut Plan, index: usize) -> Option<Argument> {
        match self {
            Self::Plain(argument) => Some(argument.clone()),
            Self::Unnamed(buffer) => Some(add_buffer(plan, &format!("arg{index}"), buffer)),
            Self::Named(buffer) => Some(add_buffer(plan, &buffer.name, &buffer.plan)),
            Self::ByName(..) => None,
        }
    }
}

impl FromStr for ShortArgument {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.starts_with(['[', '{']) || !(text.contains(['[', '=']) || text.ends_with(".npy")) {
            plain_argument(text, 0).map(Self::Plain)
        } else if let Some((name, value)) = split_name(text) {
            match plain_argument(value, 0) {
                Ok(number @ (Argument::Number(_) | Argument::Typed(..))) => {
                    Ok(Self::ByName(name.trim().to_owned(), number))
                }
                _ => text.parse().map(Self::Named),
            }
        } else {
            buffer(text).map(Self::Unnamed)
        }
    }
}

impl FromStr for NamedBuffer {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (name, rest) = split_name(text)
            .ok_or_else(|| Error::new("expected a name first, as in `x=f32[32]=iota`"))?;
        Ok(Self { name: name.trim().to_owned(), plan: buffer(rest)? })
    }
}

fn split_name(text: &str) -> Option<(&str, &str)> {
    text.split_once('=').filter(|(name, _)| !name.contains(['[', '/']))
}

fn plain_argument(text: &str, depth: usize) -> Result<Argument> {
    const DEEPEST_STRUCT: usize = 32;
    let text = text.trim();
    let Some(fields) = text.strip_prefix(['[', '{']) else {
        return text.parse().map(Argument::Number).or_else(|_| text.parse());
    };
    let fields = fields
        .strip_suffix([']', '}'])
        .filter(|_| depth < DEEPEST_STRUCT)
        .ok_or_else(|| Error::new("expected a struct such as `[i32:3, x, f32:0.5]`"))?;
    let mut open = 0;
    let fields = fields.split(|c| {
        open += i32::from(matches!(c, '[' | '{')) - i32::from(matches!(c, ']' | '}'));
        c == ',' && open == 0
    });
    fields
        .map(|field| plain_argument(field, depth + 1))
        .collect::<Result<_>>()
        .map(Argument::Struct)
}

fn buffer(text: &str) -> Result<BufferPlan> {
    if text.ends_with(".npy") {
        // A flag's path starts from the working folder, not from the launch file's.
        let file = std::path::absolute(text).map_err(|error| Error::new(error.to_string()))?;
        return Ok(BufferPlan { file: Some(file), ..BufferPlan::default() });
    }
    let (shape, contents) = text.split_once('=').map_or((text, None), |(a, b)| (a, Some(b)));
    let (ty, len) =
        shape.trim().strip_suffix(']').and_then(|shape| shape.split_once('[')).ok_or_else(
            || Error::new("expected a buffer such as `f32[32]=iota`, or a .npy file"),
        )?;
    let len = (!len.is_empty()).then(|| natural(len)).transpose()?;
    let empty = BufferPlan { ty: Some(ty.parse()?), len, ..BufferPlan::default() };
    match contents {
        Some(contents) => filled(empty, contents.trim()),
        None => Ok(empty),
    }
}

fn filled(empty: BufferPlan, contents: &str) -> Result<BufferPlan> {
    if let Some(range) = contents.strip_prefix("random(").and_then(|rest| rest.strip_suffix(')')) {
        let (min, max, seed) = match range.split(',').collect::<Vec<_>>()[..] {
            [min, max] => (min, max, None),
            [min, max, seed] => (min, max, Some(natural(seed)?)),
            _ => return Err(Error::new("expected `random(MIN,MAX)` or `random(MIN,MAX,SEED)`")),
        };
        let (min, max) = (Some(min.parse()?), Some(max.parse()?));
        return Ok(BufferPlan { fill: Some(Fill::Random), min, max, seed, ..empty });
    }
    if contents.contains(',') || empty.len.is_none() && contents.parse::<Number>().is_ok() {
        let values = contents.trim_matches(['[', ']']).split(',').map(str::parse);
        return Ok(BufferPlan { values: Some(values.collect::<Result<_>>()?), ..empty });
    }
    Ok(BufferPlan { fill: Some(contents.parse()?), ..empty })
}

fn natural(text: &str) -> Result<u64> {
    match text.parse()? {
        Number::Integer(integer @ 0..) => Ok(integer as u64),
        _ => Err(Error::new(format!("expected a whole number that is not negative, not {text}"))),
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn flags_give_the_same_plan_as_a_file() {
        let args = ["f32[32]=iota", "x=i8[4]=random(-3,9,7)", "y=u8[]=1,2", "-1.5", "[i8:3,[x+2]]"];
        let flags = Overrides {
            block: Some("8x4".parse().unwrap()),
            args: args.map(|arg| arg.parse().unwrap()).to_vec(),
            ..Overrides::default()
        };
        let mut from_flags = Plan::default();
        flags.apply(&mut from_flags).unwrap();

        let text = r#"
            [buffers]
            arg0 = { type = "f32", len = 32, fill = "iota" }
            x = { type = "i8", len = 4, fill = "random", min = -3, max = 9, seed = 7 }
            y = { type = "u8", values = [1, 2] }
            [[launch]]
            block = [8, 4]
            args = ["arg0", "x", "y", -1.5, ["i8:3", ["x+2"]]]
        "#;
        let from_file = Plan::parse("launch.toml", Path::new(""), text.to_owned()).unwrap();
        assert_eq!(from_flags.buffers, from_file.buffers);
        assert_eq!(from_flags.launches, from_file.launches);
    }
}
