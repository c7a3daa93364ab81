//! Arrays in NumPy's .npy files.

use anyhow::Context;
use std::path::Path;

pub struct NumPyArray {
    pub shape: Vec<u64>,
    pub strides: Vec<u64>,
    pub values: Vec<f64>,
}

impl NumPyArray {
    pub(super) fn open(path: &Path) -> anyhow::Result<npyz::NpyFile<std::io::BufReader<std::fs::File>>> {
        let file = std::fs::File::open(path).and_then(|file| npyz::NpyFile::new(std::io::BufReader::new(file)));
        file.with_context(|| format!("{} cannot be read as a .npy file", path.display()))
    }

    pub fn load(path: &Path) -> anyhow::Result<NumPyArray> {
        let mut file = NumPyArray::open(path)?;
        let (shape, strides) = (file.shape().to_vec(), file.strides().to_vec());
        macro_rules! first_that_fits {
            ($($ty:ty)*) => {$(
                file = match file.try_data::<$ty>() {
                    Ok(numbers) => {
                        #[allow(clippy::unnecessary_cast)]
                        let values = numbers.map(|number| number.map(|it| it as f64)).collect::<std::io::Result<_>>();
                        return Ok(NumPyArray { shape, strides, values: values.with_context(|| format!("{} is cut short", path.display()))? });
                    }
                    Err(file) => file,
                };
            )*};
        }
        first_that_fits!(f64 f32 i64 i32 i16 i8 u64 u32 u16 u8);
        anyhow::bail!("{} holds {}; save it as integers, float32 or float64", path.display(), file.dtype().descr())
    }
}
